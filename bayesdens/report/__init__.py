"""One self-contained HTML page about a fit or a comparison, for a reader who was not there."""

from bayesdens.report.page import Report, write_report

__all__ = ["Report", "write_report"]
