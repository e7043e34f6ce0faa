"""What the user means by a reply to the plan. Decided here, so that it costs no model call."""

import re
import unicodedata

# A reply approves if it is made of these and nothing else. Any other word may be a condition.
_YES = r"""(?:
    (?:ok(?:ay)?|yes|yep|yeah|yup|y|sure|lgtm|sgtm|approved?|agreed|confirm(?:ed)?|all\ right|alright|fine|good|great
       |perfect|(?:(?:that|this|it|the\ plan|plan)\ )?(?:looks|sounds)\ (?:good|great|fine|right)(?:\ to\ me)?
       |go(?:\ ahead|\ for\ it)?|let's\ (?:go|start|do\ it)|proceed|start|do\ it|ship\ it)(?![a-z])
    |(?:看起来|看着)?(?:不错|很好|挺好|可以|没问题|没有问题)|确认|确定|同意|批准|好的?|行|是的|就这样|(?:开始|执行)+
    |👍)[吧了啊呀]?"""
_POLITE = r"(?:(?:please|thanks|thank\ you|and|now)(?![a-z])|请|那就|那|谢谢)"
_GAP = r"[\s.,;。、!~-]*"
_APPROVAL = re.compile(f"(?:{_POLITE}{_GAP})?{_YES}{_GAP}(?:(?:{_YES}|{_POLITE}){_GAP}){{0,5}}", re.VERBOSE)
_REFUSAL = re.compile(r"(?:no|n|nope|cancel|取消|不|否|不要|不行)[\s.。!]*")
_QUESTION = re.compile(
    r"""\?[\s!)"'”]*$
      | (?:吗|呢|(?<![这那多要])么)[\s.。!~]*$
      | ^(?:why|what|how|who|whom|whose|which)\b
      | ^(?:when|where)(?:'s|\s+(?:is|are|was|were|do|does|did|will|would|can|should))\b
      | ^(?:is|are|was|were|does|did|isn't|aren't|doesn't)\b
      | ^(?:can|could|should|would|will|shall|may|won't|has)\s+(?:i|we|you|it|this|that|they|there|the)\b
      | ^(?:do|have)\s+(?:i|we|you|they)\b
      | ^(?:请问|为什么|为啥|为何|什么|啥|怎么|怎样|如何)
      | ^(?:是否|是不是|能否|能不能|可不可以|会不会|有没有|要不要|哪(?!怕)|谁|多少|多久)
    """,
    re.VERBOSE,
)


def is_approval(text: str) -> bool:
    return bool(_APPROVAL.fullmatch(_plain(text)))


def is_refusal(text: str) -> bool:
    """A bare no. One that goes on to say what to do instead amends the plan."""
    return bool(_REFUSAL.fullmatch(_plain(text)))


def is_question(text: str) -> bool:
    """Only an obvious one: by its mark, its particle or its opening word. Anything else amends the plan."""
    return bool(_QUESTION.search(_plain(text)))


def _plain(text: str) -> str:
    """An input method types full-width letters and marks."""
    return unicodedata.normalize("NFKC", text).strip().lower().replace("’", "'")
