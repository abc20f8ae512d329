"""The WebSocket of live sound.

Up come the controls as JSON, and the microphone as pairs of float32, left and right.
Down go the settings in force or an error as JSON, and for each piece of sound one answer of float32: the length of an
electrodogram's column, that column, and the four rows of `Heard.sound`.
"""

import asyncio
from contextlib import suppress

import numpy as np
from fastapi import WebSocket, WebSocketDisconnect

from tonotope.errors import AudioError, TonotopeError
from tonotope.studio.controls import Controls
from tonotope.studio.live import LiveSession, Tuning
from tonotope.studio.simulation import describe_chain


async def converse(socket: WebSocket) -> None:
    await socket.accept()
    with suppress(WebSocketDisconnect):
        await _Conversation(socket).run()


class _Conversation:
    def __init__(self, socket: WebSocket) -> None:
        self._socket = socket
        self._session: LiveSession | None = None
        self._wanted: str | None = None
        self._changed = asyncio.Event()

    async def run(self) -> None:
        retuning = asyncio.create_task(self._follow_controls())
        try:
            while (message := await self._socket.receive())["type"] == "websocket.receive":
                if retuning.done():
                    retuning.result()
                if message.get("text") is not None:
                    self._wanted = message["text"]
                    self._changed.set()
                else:
                    await self._socket.send_bytes(self._hear(message["bytes"]))
        except TonotopeError as error:
            await self._socket.send_json({"error": str(error)})
            await self._socket.close()
        finally:
            retuning.cancel()

    async def _follow_controls(self) -> None:
        """Only the latest controls count. The old chain plays on while the new one is made ready."""
        while await self._changed.wait():
            self._changed.clear()
            text = str(self._wanted)
            try:
                tuning = await asyncio.to_thread(Tuning, Controls.from_json(text))
            except TonotopeError as error:
                await self._socket.send_json({"error": str(error), "controls": text})
                continue
            if self._session:
                self._session.retune(tuning)
            else:
                self._session = LiveSession(tuning)
            facts = describe_chain(tuning.controls, tuning.chain)
            await self._socket.send_json(facts | {"controls": text, "delay_samples": tuning.delay_samples})

    def _hear(self, data: bytes) -> bytes:
        if self._session is None or len(data) % 8:
            raise AudioError("live sound must follow the controls, as whole samples for two ears")
        sound, column = self._session.push(np.frombuffer(data, "<f4").reshape(-1, 2).T)
        return np.concatenate([[len(column)], column, sound.ravel()], dtype="<f4").tobytes()
