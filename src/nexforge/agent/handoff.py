"""What the program adds to a handoff, and writes in its place when the model gives none."""

from nexforge.agent.history import Restartable
from nexforge.agent.toolbox import subject_of
from nexforge.prompts import prompt
from nexforge.providers.messages import AssistantMessage, ToolMessage
from nexforge.text import clip, one_line
from nexforge.tools.job_table import JobTable

LISTED_CALLS = 30


def with_jobs(handoff: str, jobs: JobTable) -> str:
    """They outlive the context, and the model may have forgotten one."""
    running = jobs.running
    rows = [f"- job {number}: {one_line(job.command, 200)}" for number, job in jobs.jobs.items() if job in running]
    return "\n".join([f"{handoff.strip()}\n", "Background jobs, as the program sees them:", *(rows or ["- none"])])


def fallback_handoff(history: Restartable) -> str:
    replies = [each for each in history.context if isinstance(each, AssistantMessage)]
    failed = {each.call_id for each in history.context if isinstance(each, ToolMessage) and each.has_failed}
    calls = [
        f"- {call.name} {one_line(subject_of(call), 120)}{' (failed)' if call.id in failed else ''}"
        for call in [call for reply in replies for call in reply.calls][-LISTED_CALLS:]
    ]
    said = next((reply.text for reply in reversed(replies) if reply.text.strip()), "none")
    earlier = history.handoff and f"The handoff before this one:\n{clip(history.handoff, 4000)}\n\n"
    return prompt("context/unwritten", earlier=earlier, calls="\n".join(calls) or "none", said=clip(said, 2000))
