"""Writing the page."""

import os
from base64 import b64encode
from pathlib import Path

from manyway.errors import ManywayError
from manyway.files import check_writable, replacing
from manyway.fitting.audit import Audit
from manyway.fitting.evaluation import Evaluation
from manyway.fitting.summary import summarise
from manyway.report import content, figures
from manyway.store.contents import Picture

_SIGNATURE = b'<meta name="generator" content="manyway">'
_PAIRS = 12
_ROWS = 24


def write_report(
    result: Audit | Evaluation, path: str | os.PathLike[str], title: str = "Model"
) -> None:
    """Write one HTML file that loads nothing. It replaces only an earlier report."""
    # Late: checking a path should not cost the second that these take to import.
    import jinja2

    from manyway.report import plots

    check_report_path(path := Path(path))
    outcomes, contents = result.outcomes, result.outcomes.contents
    audit = result if isinstance(result, Audit) else None
    support = {one.id: one for each in contents.enrolled for one in each.pictures}

    def thumbnail(picture: Picture | str) -> str:
        picture = support[picture] if isinstance(picture, str) else picture
        return _inline("image/jpeg", outcomes.thumbnail(picture))

    rows = content.class_rows(outcomes)
    for row in rows:
        row["picture"] = row["picture"] and thumbnail(row["picture"])
    confused = audit.confused if audit else outcomes.confusions()
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("manyway.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    page = templates.get_template("page.html").render(
        title=title,
        audit=audit,
        most_rows=_ROWS,
        figures=figures.audit_figures(result)
        if isinstance(result, Audit)
        else figures.evaluation_figures(result),
        summary=summarise(contents),
        pairs=[(pair, content.sides(outcomes, pair)) for pair in confused[:_PAIRS]],
        plots=[
            _inline("image/svg+xml", plot(outcomes.confidence, outcomes.right))
            for plot in (plots.reliability, plots.accuracy_against_coverage)
            if len(outcomes.truth)
        ],
        has_folders=content.has_folders(contents),
        rows=rows,
        thumbnail=thumbnail,
    )
    with replacing(path) as draft:
        draft.write_text(page, "utf-8", "backslashreplace")


def check_report_path(path: Path) -> None:
    check_writable(path)
    if path.exists():
        with path.open("rb") as file:
            start = file.read(512)
        if start and _SIGNATURE not in start:
            raise ManywayError(
                f"{path}: exists and is not a manyway report. Choose another name."
            )


def _inline(kind: str, data: bytes) -> str:
    return f"data:{kind};base64,{b64encode(data).decode()}"
