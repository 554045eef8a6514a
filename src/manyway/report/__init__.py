"""One self-contained HTML page about an evaluation or an audit."""
