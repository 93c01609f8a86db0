from neural_stylist_jax.cli.main import run

if __name__ == "__main__":
    run()
