// Lists the OpenAPI document's operations and types.
import { el } from "../api.js";

const spec = await (await fetch("../openapi.json")).json();
const kind = (s = {}) =>
  s.$ref?.split("/").pop() ?? (s.items ? `${kind(s.items)}[]` : (s.enum ?? s.anyOf?.map(kind))?.join(" | ") ?? s.type ?? "file");
const json = (part) => part?.content?.["application/json"]?.schema;
const field = (name, s) =>
  el("li", {}, el("code", {}, `${name}: ${kind(s)}${"default" in s ? ` = ${JSON.stringify(s.default)}` : ""}`), " ", s.description);
const card = (title, text, ...more) =>
  document.querySelector("main").append(el("section", { className: "card" }, el("h2", {}, title), text && el("p", {}, text), ...more));

for (const [path, methods] of Object.entries(spec.paths)) {
  for (const [method, { description, requestBody, responses, parameters = [] }] of Object.entries(methods)) {
    const signature = `${requestBody ? kind(json(requestBody)) : ""} → ${kind(json(responses[200]))}`;
    card(`${method.toUpperCase()} ${path}`, description, el("code", {}, signature), el("ul", {}, ...parameters.map((p) => field(p.name, p.schema))));
  }
}
for (const [name, { description, properties }] of Object.entries(spec.components.schemas)) {
  card(name, description, el("ul", {}, ...Object.entries(properties).map((entry) => field(...entry))));
}
