"""A job on the page: its buttons, its progress, and the news that it has ended."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import layout as ui
import marimo as mo

from parts.jobs import Job
from parts.workspace import Workspace


@dataclass(frozen=True)
class Request:
    """A call that can be pickled, and a text that differs whenever its result would."""

    call: Callable[[], Any]
    key: str


class Run:
    """The latest job of one kind. It is kept in the workspace, so a reload finds it again."""

    def __init__(self, work: Workspace, title: str) -> None:
        self.title, self._work = title, work

    @property
    def job(self) -> Job | None:
        """The job, running or not."""
        return self._work.get(self.title)

    @property
    def running(self) -> bool:
        """Whether there is a job to stop."""
        return self.job is not None and not self.job.ended.is_set()

    def stop(self, _: object = None) -> None:
        """End the job, if there is one."""
        if self.running:
            self.job.stop()
            self.job.ended.wait()

    def stop_button(self) -> mo.ui.button | None:
        """The button, while there is a job to stop."""
        return mo.ui.button(self.stop, kind="danger", label="Stop") if self.running else None

    def follow(self, request: Request | None, start: bool, on_end: Callable[[Job], None]) -> None:
        """Start a job if asked to. Show its progress in this cell, while the others go on."""
        if start and request is not None:
            self.stop()
            self._work[self.title] = Job(request.call, request.key)

        def watch(job: Job) -> None:
            while not job.ended.wait(0.5):
                if mo.current_thread().should_exit:
                    return
                mo.output.replace(ui.hint(f"{self.title}: {job.status}"))
            if not mo.current_thread().should_exit:
                mo.output.clear()
                on_end(job)

        if self.running:
            mo.Thread(target=watch, args=[self.job], daemon=True).start()

    def result(self, request: Request | None) -> Any:
        """What the job gave, if it was for these settings."""
        return self.job.result if self._answers(request) else None

    def prompt(self, request: Request, button: mo.ui.run_button) -> mo.Html:
        """Why there is no result for these settings, and the button that gets one."""
        if not self._answers(request):
            return mo.vstack([ui.hint("This has not run with the present settings."), button])
        if self.running:
            return ui.hint("You can use the other tabs meanwhile.")
        why = (
            ui.problem(ValueError(self.job.error))
            if self.job.error
            else ui.hint("The run was stopped.")
        )
        return mo.vstack([why, button])

    def _answers(self, request: Request | None) -> bool:
        return request is not None and self.job is not None and self.job.key == request.key
