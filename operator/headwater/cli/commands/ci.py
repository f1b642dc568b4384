"""ci: checks a pull request, or registers the default branch, in a job of GitHub Actions or GitLab CI."""

import typer

app = typer.Typer()


@app.command()
def ci() -> None:
    """Check a pull request, or register the default branch. The GitHub action and the GitLab template run this.

    It takes their inputs from variables, such as HEADWATER_CI_MANIFEST for `manifest`.
    """
    from headwater.cli.ci.run import run

    raise typer.Exit(run())
