"""The plugin behind `snakemake --logger provtrace`. Snakemake finds it by this package's name."""

from __future__ import annotations

from logging import LogRecord
from typing import TYPE_CHECKING

from snakemake_interface_logger_plugins.base import LogHandlerBase

if TYPE_CHECKING:
    from snakemake_logger_plugin_provtrace.live import Live


class LogHandler(LogHandlerBase):
    """Snakemake loads every plugin that is installed, so provtrace is imported only once this one is chosen."""

    writes_to_stream = writes_to_file = needs_rulegraph = has_formatter = False
    has_filter = True  # so that --quiet hides nothing from it

    def __post_init__(self) -> None:
        from provtrace.recording.job_settings import job_settings
        from provtrace.recording.warn import tolerated
        from snakemake_logger_plugin_provtrace.live import Live

        self._live: Live | None = None
        with tolerated("Snakemake's jobs are not recorded"):
            self._live = None if self.common_settings.dryrun else Live(job_settings({}))

    def emit(self, record: LogRecord) -> None:
        if self._live:
            self._live.hear(record)

    def close(self) -> None:
        if live := self._live:
            self._live = None
            live.close()
        super().close()
