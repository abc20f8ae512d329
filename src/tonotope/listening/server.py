"""The test's web server. Before a test answer, nothing that it sends depends on the label or the condition."""

import functools
import mimetypes
import os
import socket
import string
import threading
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Annotated, Any

import uvicorn
from fastapi import Depends, FastAPI, Header, HTTPException, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.staticfiles import StaticFiles
from pydantic import BaseModel, Field

from tonotope.errors import TonotopeError
from tonotope.listening.database import PEOPLE_FILE, Database, Participant
from tonotope.listening.experiment import Experiment
from tonotope.listening.schedule import TRAINING, Trial
from tonotope.listening.stimuli import VOLUME_CHECK_FILE, participant_folder, prepare, stimulus_file

HOST = "127.0.0.1"
_MAX_BODY_BYTES = 2048
_PAGE_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'self'; img-src data:; frame-ancestors 'none'; base-uri 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class SignIn(BaseModel):
    code: str


class Answer(BaseModel):
    trial: int = Field(ge=1)
    choice: int = Field(ge=0)
    response_time_ms: float = Field(ge=0, allow_inf_nan=False)


def answer_keys(labels: list[str]) -> list[str]:
    """A key for each label: the first letter that tells it apart if that is free, or else a digit or spare letter."""
    skipped, keys = len(os.path.commonprefix(labels)), [""] * len(labels)  # noqa: RUF071
    free = list("1234567890" + string.ascii_lowercase)
    for index in sorted(range(len(labels)), key=lambda index: len(labels[index])):
        if (letter := labels[index][skipped : skipped + 1].lower()) in free:
            keys[index] = free.pop(free.index(letter))
    return [key or free.pop(0) for key in keys]


def create_app(experiment: Experiment, overwrite: bool = False) -> FastAPI:
    database = Database(experiment.folder / PEOPLE_FILE)
    database.bind(experiment)
    app = FastAPI(openapi_url=None)
    app.middleware("http")(_guard)
    app.add_exception_handler(TonotopeError, lambda _, error: JSONResponse({"detail": str(error)}, 400))
    app.add_exception_handler(OSError, lambda _, error: JSONResponse({"detail": str(error)}, 500))
    app.add_exception_handler(RequestValidationError, lambda *_: JSONResponse({"detail": "a malformed request"}, 422))
    trials_of, preparing = functools.lru_cache(maxsize=64)(database.trials), threading.Lock()

    def signed_in(x_participant: Annotated[str, Header()] = "") -> Participant:
        if participant := database.participant(x_participant):
            return participant
        raise HTTPException(401, "please enter your participant code")

    known = Depends(signed_in)

    def sound(participant: Participant, name: str) -> Response:
        # Not a FileResponse, whose ETag and date would tell the files apart.
        return Response((participant_folder(experiment, participant.code) / name).read_bytes(), media_type="audio/wav")

    def state(participant: Participant) -> dict[str, Any]:
        return _describe(experiment, participant, trials_of(participant), database.answered_count(participant))

    @app.get("/api/title")
    def title() -> dict[str, str]:
        return {"title": experiment.design.title}

    @app.post("/api/sign-in")
    def sign_in(request: SignIn) -> dict[str, Any]:
        participant = database.enrol(experiment, request.code)
        with preparing:
            prepare(experiment, participant.code, trials_of(participant), overwrite)
        return state(participant) | {"token": participant.token}

    @app.get("/api/volume-check")
    def volume_check(participant: Participant = known) -> Response:
        return sound(participant, VOLUME_CHECK_FILE)

    @app.get("/api/sound/{trial}")
    def trial_sound(trial: int, participant: Participant = known) -> Response:
        trials = trials_of(participant)
        if trial != database.answered_count(participant) + 1 or trial > len(trials):
            raise HTTPException(409, "this is not your current trial")
        return sound(participant, stimulus_file(trials[trial - 1].stimulus))

    @app.post("/api/answer")
    def answer(given: Answer, participant: Participant = known) -> dict[str, Any]:
        trials = trials_of(participant)
        if given.trial > min(database.answered_count(participant) + 1, len(trials)):
            raise HTTPException(409, "this is not your current trial")
        trial = trials[given.trial - 1]
        labels = list(experiment.materials[trial.stimulus.block].test)
        if given.choice >= len(labels):
            raise HTTPException(422, "there is no such answer")
        database.answer(participant, [(given.trial, labels[given.choice], given.response_time_ms)])
        return state(participant) | {"right_choice": labels.index(trial.label) if trial.phase == TRAINING else None}

    # Windows' registry can name other types, under which browsers would not run the page.
    for suffix, media_type in _PAGE_TYPES.items():
        mimetypes.add_type(media_type, suffix)
    app.mount("/", StaticFiles(directory=Path(__file__).parent / "page", html=True))
    return app


def serve(experiment: Experiment, port: int, announce: Callable[[str], None], overwrite: bool = False) -> None:
    app = create_app(experiment, overwrite)
    try:
        listener = socket.create_server((HOST, port))
    except OSError as error:
        raise TonotopeError(f"port {port} cannot be used ({error.strerror}); choose another with --port") from error
    announce(f"http://{HOST}:{listener.getsockname()[1]}/")
    uvicorn.Server(uvicorn.Config(app, log_level="warning")).run([listener])


async def _guard(request: Request, respond: Callable[[Request], Awaitable[Response]]) -> Response:
    """Other sites in the listener's browser can reach 127.0.0.1 too, directly or by a name of their own."""
    headers, host = request.headers, request.headers.get("host", "")
    if (
        host.removesuffix(f":{request.url.port}").lower() not in (HOST, "localhost")
        or headers.get("origin", f"http://{host}") != f"http://{host}"
        or headers.get("sec-fetch-site", "none") not in ("none", "same-origin")
    ):
        return JSONResponse({"detail": "requests from other origins or host names are refused"}, 403)
    if "transfer-encoding" in headers or int(headers.get("content-length", 0)) > _MAX_BODY_BYTES:
        return JSONResponse({"detail": "the request is too large"}, 413)
    response = await respond(request)
    response.headers.update(_HEADERS)
    return response


def _describe(experiment: Experiment, participant: Participant, trials: list[Trial], done: int) -> dict[str, Any]:
    if done == len(trials):
        return {"code": participant.code, "finished": True}
    trial, previous, procedure = trials[done], trials[max(done - 1, 0)], experiment.design.procedure
    block = next(block for block in experiment.design.blocks if block.name == trial.stimulus.block)
    labels, sitting = list(experiment.materials[block.name].test), [t.sitting for t in trials]
    return {
        "code": participant.code,
        "finished": False,
        "trial": done + 1,
        "block": block.name,
        "question": block.question,
        "labels": labels,
        "keys": answer_keys(labels),
        "is_training": trial.phase == TRAINING,
        "plays": procedure.plays,
        "pause_s": procedure.pause_s,
        "sitting": trial.sitting,
        "sittings": sitting[-1],
        "done_in_sitting": done - sitting.index(trial.sitting),
        "trials_in_sitting": sitting.count(trial.sitting),
        "starts_part": (previous.stimulus.block, previous.phase) != (block.name, trial.phase),
        "starts_sitting": previous.sitting != trial.sitting,
        "break_before": trial.break_before,
    }
