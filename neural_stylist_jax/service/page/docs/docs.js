// Lists the OpenAPI document's operations and types, each call with a command that works.

import { call, useKey } from "../api.js";
import { $, el } from "../dom.js";

const PHOTO = "BASE64_OF_A_PHOTO";
const spec = await (await fetch("../openapi.json")).json();

const alternatives = (schema) => schema.enum ?? (schema.anyOf ?? schema.oneOf)?.map(kind);
const kind = (schema = {}) =>
  schema.$ref?.split("/").pop() ??
  (schema.items ? `(${kind(schema.items)})[]` : (alternatives(schema)?.join(" | ") ?? schema.type ?? "file"));
const json = (part) => part?.content?.["application/json"]?.schema;
const card = (title, text, ...more) =>
  el("section", { className: "card" }, el("h2", {}, title), text && el("p", {}, text), ...more);

function field(name, schema) {
  const fallback = "default" in schema ? ` = ${JSON.stringify(schema.default)}` : "";
  return el("li", {}, el("code", {}, `${name}: ${kind(schema)}${fallback}`), " ", schema.description);
}

// Ids go in a quoted here-document or a percent-encoded address, where a shell reads nothing.
function command(path, operation, example) {
  const query = example && !operation.requestBody ? `?${new URLSearchParams(example)}` : "";
  const words = ["curl", `'${new URL(`..${path}`, location.href)}${query}'`];
  if (operation.security) words.push('-H "Authorization: Bearer $KEY"');
  if (path.endsWith("/photo")) words.push("-o photo.jpg");
  if (!operation.requestBody) return words.join(" ");
  const body = JSON.stringify(example);
  const withPhoto = body.replace(/[$`\\]/g, "\\$&").replace(PHOTO, () => "$(base64 < shirt.jpg)");
  const input = body.includes(PHOTO) ? `<<END\n${withPhoto}` : `<<'END'\n${body}`;
  return `${words.join(" ")} -H 'Content-Type: application/json' -d @- ${input}\nEND`;
}

function operationCard(path, method, operation, examples) {
  const { description, requestBody, responses, parameters = [] } = operation;
  const signature = `${requestBody ? kind(json(requestBody)) : ""} → ${kind(json(responses[200]))}`;
  return card(`${method.toUpperCase()} ${path}`, description, el("code", {}, signature),
    el("ul", {}, parameters.map((parameter) => field(parameter.name, parameter.schema))),
    examples && el("pre", {}, command(path, operation, examples[path.split("/").pop()])));
}

async function draw() {
  const examples = await call("examples").catch(() => null);
  $("key-form").hidden = Boolean(examples);
  $("cards").replaceChildren(
    card("Every call", spec.info.description),
    ...Object.entries(spec.paths).flatMap(([path, methods]) =>
      Object.entries(methods).map(([method, operation]) => operationCard(path, method, operation, examples))),
    ...Object.entries(spec.components.schemas).map(([name, { description, properties }]) =>
      card(name, description, el("ul", {}, Object.entries(properties).map((entry) => field(...entry))))),
  );
  return examples;
}

$("key-form").onsubmit = async (event) => {
  event.preventDefault();
  useKey($("key").value);
  $("wrong").hidden = Boolean(await draw());
};
draw();
