from typing import Annotated

import typer

from manyway.cli.options import Engine, ModelPath
from manyway.cli.text import for_terminal


def serve(
    model: ModelPath,
    host: Annotated[
        str, typer.Option(help="Any but a loopback address needs a token.")
    ] = "127.0.0.1",
    port: Annotated[
        int, typer.Option(min=0, max=65535, help="0 takes any that is free.")
    ] = 8000,
    token: Annotated[
        str | None,
        typer.Option(envvar="MANYWAY_TOKEN", help="A secret that clients must send."),
    ] = None,
    max_mb: Annotated[
        float, typer.Option(min=0.001, help="The largest request, in megabytes.")
    ] = 64,
    queue: Annotated[
        int, typer.Option(min=1, help="Predictions to hold at once; as many changes.")
    ] = 64,
    engine: Engine = "auto",
) -> None:
    """Answer over HTTP, with a web page for classifying, teaching and auditing."""
    from manyway.server.app import create_app
    from manyway.server.listening import listen, run, url_of
    from manyway.server.served import Served

    with listen(host, port, token) as listener:
        served = Served(model, engine)
        app = create_app(served, token=token, megabytes=max_mb, queue=queue)
        print(for_terminal(f"Serving {model} at {url_of(listener)}"), flush=True)
        run(app, listener)
