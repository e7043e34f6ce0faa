"""Speech from CosyVoice's FastAPI server."""

import asyncio
import io
import wave

import httpx

from nexforge.base.errors import UserError
from nexforge.base.wording import t
from nexforge.chat.voice.system import NoVoice
from nexforge.config.settings import Voice
from nexforge.system.connection import connect

MAX_AUDIO_BYTES = 100_000_000


async def synthesize(settings: Voice, text: str) -> bytes:
    """A WAV file."""
    form = {"tts_text": text, "spk_id": settings.cosyvoice_voice}
    path, seconds = "/inference_sft", settings.cosyvoice_timeout_s
    if settings.instruct:
        path = "/inference_instruct"
        form["instruct_text"] = settings.instruct
    audio = bytearray()
    try:
        async with (
            asyncio.timeout(seconds),
            connect(settings.cosyvoice_url, seconds) as http,
            http.stream("POST", path, data=form) as response,
        ):
            if not response.is_success:
                raise NoVoice(f"HTTP {response.status_code}")
            async for piece in response.aiter_bytes():
                audio += piece
                if len(audio) > MAX_AUDIO_BYTES:
                    break
    except (TimeoutError, httpx.TimeoutException):
        raise NoVoice(t("voice.too_slow", seconds=f"{seconds:g}")) from None
    except (httpx.HTTPError, UserError) as error:
        raise NoVoice(str(error) or type(error).__name__) from None
    if not audio or response.headers.get("Content-Type", "").startswith(("text/", "application/json")):
        raise NoVoice(t("voice.no_audio"))
    # CosyVoice's own server sends bare 16-bit samples. Others of its kind send the whole file.
    if audio.startswith(b"RIFF"):
        return bytes(audio)
    return _as_wav(bytes(audio), settings.cosyvoice_sample_rate)


def _as_wav(samples: bytes, rate: int) -> bytes:
    file = io.BytesIO()
    with wave.open(file, "wb") as wav:
        wav.setparams((1, 2, rate, 0, "NONE", ""))
        wav.writeframes(samples)
    return file.getvalue()
