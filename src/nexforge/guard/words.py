"""What a hook says to the user. Loading the catalogue would take longer than all the rest of a hook."""

WORDS = {
    "unavailable": (
        "nf guard: context detection is unavailable in this session: {cause}.",
        "nf guard：本会话无法检测上下文用量：{cause}。",
    ),
    "bad_input": ("the hook got no usable input", "钩子没有收到可用的输入"),
    "no_transcript": ("the transcript cannot be read", "无法读取会话记录"),
    "no_usage": ("the transcript has no token count", "会话记录里没有 token 用量"),
    "no_window": ("the size of the model's window is unknown", "不知道该模型的上下文窗口大小"),
    "no_goals": ("Codex's goals cannot be read", "无法读取 Codex 的目标"),
    "claude_paused": (
        "nf guard: the context is nearly full, and the goal is not finished. "
        "Read the handoff above, then run /compact or go on in a new session.",
        "nf guard：上下文快满了，目标尚未完成。请阅读上面的交接说明，然后运行 /compact，或在新会话中继续。",
    ),
    "tasks_left": (" These background tasks may wake it again: {tasks}", "这些后台任务可能再次唤醒它：{tasks}"),
    "codex_pause": (
        "nf guard: the context is nearly full, and the goal is not finished. "
        "Run /goal pause, then /compact, or go on from the handoff in a new session.",
        "nf guard：上下文快满了，目标尚未完成。请运行 /goal pause，然后 /compact，或在新会话中按交接说明继续。",
    ),
    "planning_note": (
        "- {time}: the context ran low ({left}% left) in session {session}. Resume from its handoff.",
        "- {time}：会话 {session} 的上下文即将用尽（剩余 {left}%）。请从它的交接说明继续。",
    ),
}


def say(language: str, key: str, /, **values: object) -> str:
    return WORDS[key][language == "zh"].format(**values)
