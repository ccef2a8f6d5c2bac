"""`ticl app`."""

import contextlib
import tempfile
import threading
import webbrowser
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ticl.cli.app import err, new_app, out
from ticl.cli.options import Device
from ticl.errors import TiclError, require

app = new_app()


@app.command("app")
def live_editor(
    photos: Annotated[
        list[str] | None, Argument(metavar="[PHOTO]...", help="Files or folders. Or drop photos on the page.")
    ] = None,
    output: Annotated[Path, Option("--output", "-o", help="The folder to save in.")] = Path("edited"),
    target: Annotated[str, Option("--target", "-t", help="The time to start at.")] = "twilight",
    look: Annotated[str | None, Option(help="The look to start with: a name or a file.")] = None,
    masks: Annotated[Path | None, Option(help="A folder of corrected masks to start from.")] = None,
    force: Annotated[bool, Option("--force", help="Saving may replace files from before.")] = False,
    device: Device = None,
    port: Annotated[int, Option(min=0, max=65535, help="0 picks a free one.")] = 0,
    browser: Annotated[bool, Option(help="Open the page.")] = True,
) -> None:
    """Edit by eye, in a browser. Only this computer can reach the page, and nothing leaves it."""
    require("app", "gradio")
    from ticl.app.server import Server, listen
    from ticl.files import OverwriteRule
    from ticl.workflow.shoot import Choices, Shoot

    start = Choices.of(target, {"look": look, "device": device, "masks": masks})
    OverwriteRule(force=True).check(output / "photo.jpg")
    with listen(port) as socket, tempfile.TemporaryDirectory(prefix="ticl-app-") as copies:
        shoot = Shoot(output, copies=Path(copies).resolve(), force=force)
        problems = shoot.add(photos) if photos else []
        if problems and not shoot.shots:
            raise TiclError(problems[0])
        for problem in problems:
            err.print(f"leaving out: {problem}")
        if masks:
            shoot.take_masks(masks)
        shoot.load_networks(start)
        server, url = Server(shoot, start), f"http://127.0.0.1:{socket.getsockname()[1]}/"
        with contextlib.suppress(KeyboardInterrupt):
            out.print(f"Editing at {url} and saving in {output}. Ctrl+C stops.")
            if browser:  # one that runs in the terminal does not return until it is closed
                threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()
            server.run([socket])
