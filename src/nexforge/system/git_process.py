"""Git as one of the project's own commands: inside its sandbox, without its keys, and ended when the task is."""

import tempfile
from collections.abc import Mapping

from nexforge.system.git import MAX_SECONDS, git_command
from nexforge.system.output import Collector, Finished
from nexforge.system.process import run_process
from nexforge.system.project import Project


async def run_git(
    project: Project,
    *arguments: str,
    variables: Mapping[str, str] | None = None,
    stdin: bytes = b"",
    hooks: bool = False,
    collector: Collector | None = None,
) -> Finished:
    """Errors are part of the output, unless there is a collector, which gets them apart."""
    command = git_command(*arguments, variables=variables, hooks=hooks)
    with tempfile.TemporaryFile() as file:
        file.write(stdin)
        file.seek(0)
        return await run_process(
            project,
            command.words,
            MAX_SECONDS,
            command.variables,
            stdin=file,
            collector=collector,
            apart=collector is not None,
        )
