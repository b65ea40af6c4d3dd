"""Keys, limits, leaving clients, signals and records."""

import json
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection

import httpx2 as httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families
from scripted import eventually

import lalia
from lalia import LaliaError

CHAT = "/v1/chat/completions"


def body(text="Γεια", **more):
    return {"model": "parrot", "messages": [{"role": "user", "content": text}], "mode": "generate", "samples": 1} | more


def measured(url, name):
    families = text_string_to_metric_families(httpx.get(url + "/metrics").text)
    return sum(sample.value for family in families for sample in family.samples if sample.name == name)


def test_another_host_needs_a_key(bot):
    with pytest.raises(LaliaError, match="needs an API key"):
        lalia.serve(bot, host="0.0.0.0", port=0, wait=False)


def test_a_key_guards_all_but_the_page_and_health(serve, monkeypatch):
    monkeypatch.setenv("LALIA_SERVE_KEY", "sesame")
    url = serve()
    paths = ("/", "/health", "/v1/models", "/metrics")
    assert [httpx.get(url + path).status_code for path in paths] == [200, 200, 401, 401]
    keys = [{"Authorization": f"Bearer {key}"} for key in ("sesam", "sesame")]
    assert [httpx.post(url + CHAT, json=body(), headers=key).status_code for key in keys] == [401, 200]


@pytest.mark.parametrize("header", [{"Origin": "https://example.org"}, {"Origin": "null"}, {"Host": "example.org"}])
def test_without_a_key_other_sites_are_refused(serve, header):
    assert httpx.post(serve() + CHAT, json=body(), headers=header).status_code == 403


def test_broken_and_large_bodies(serve):
    url, large = serve(), json.dumps(body("α" * 200_000)).encode()
    bodies = [b"", b"[]", b'{"messages": ', b"\xff", b"[" * 100_000, json.dumps(body("\ud800")), large, iter([large])]
    answers = [httpx.post(url + CHAT, content=content) for content in bodies]
    assert [answer.status_code for answer in answers] == [400] * 6 + [413] * 2
    assert all(answer.json()["error"]["message"] for answer in answers)
    assert "POST /v1/chat/completions" in httpx.post(url + "/v1/completions").json()["error"]["message"]


def test_a_full_queue_answers_429_and_recovers(serve, parrot):
    url, runtime = serve(queue=2), parrot.generator.runtime
    runtime.open.clear()
    with ThreadPoolExecutor() as pool:
        sent = [pool.submit(httpx.post, url + CHAT, json=body(), timeout=20)]
        eventually(lambda: measured(url, "lalia_running") == 1)
        sent += [pool.submit(httpx.post, url + CHAT, json=body(), timeout=20) for _ in range(2)]
        eventually(lambda: measured(url, "lalia_waiting") == 2)
        refused = httpx.post(url + CHAT, json=body())
        runtime.open.set()
    assert (refused.status_code, refused.headers["retry-after"]) == (429, "1")
    assert [own.result().status_code for own in sent] == [200] * 3
    assert (measured(url, "lalia_replies_total"), measured(url, "lalia_requests_total")) == (3, 4)


@pytest.mark.parametrize("stream", [True, False])
def test_a_client_that_leaves_frees_its_slot(serve, parrot, stream):
    url, runtime = serve(), parrot.generator.runtime
    runtime.pause = 0.2
    with closing(HTTPConnection(url.removeprefix("http://"))) as connection:
        connection.request("POST", CHAT, json.dumps(body("α" * 140, stream=stream)))
        eventually(lambda: measured(url, "lalia_running"))
    eventually(lambda: not measured(url, "lalia_running"))
    assert len(runtime.batches) < 100
    assert measured(url, "lalia_replies_total") == 0


def test_a_failure_is_a_500_that_quotes_nothing_and_the_server_goes_on(serve, parrot, monkeypatch, capfd):
    url = serve()
    with monkeypatch.context() as patch:
        patch.setattr(parrot.generator.runtime, "step", lambda moves: {}["μυστικό".upper()])
        failed = httpx.post(url + CHAT, json=body())
    assert (failed.status_code, failed.json()["error"]["type"]) == (500, "server_error")
    assert "ΜΥΣΤΙΚ" not in failed.text + capfd.readouterr().err
    assert httpx.post(url + CHAT, json=body()).status_code == 200


def test_the_log_is_training_data_for_its_owner_alone(serve, tmp_path):
    httpx.post(serve(log=tmp_path / "log.jsonl") + CHAT, json=body("Τι νέα;", stop=" "))
    assert [dialogue.turns for dialogue in lalia.read(tmp_path / "log.jsonl")] == [["Τι νέα;", "Τι"]]
    assert (tmp_path / "log.jsonl").stat().st_mode & 0o077 == 0


def test_a_port_in_use_is_named(serve, bot):
    with pytest.raises(LaliaError, match="Choose another --host or --port"):
        lalia.serve(bot, port=int(serve().rpartition(":")[2]), wait=False)


def test_the_command_serves_without_torch_finishes_on_sigterm_and_logs_no_conversation(bot):
    script = "import sys; sys.modules['torch'] = None; from lalia.cli.main import main; main()"
    command = [sys.executable, "-c", script, "serve", bot.folder, "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.STDOUT, stdout=subprocess.PIPE, text=True) as process:
        try:
            url = process.stdout.readline().split()[-1].removesuffix("/v1.")
            request = body("μυστικό", model="greek", n=64, stream=True, temperature=2)
            with httpx.stream("POST", url + CHAT, json=request, timeout=60) as response:
                process.send_signal(signal.SIGTERM)
                events = response.read().decode()
            assert (process.wait(20), process.stdout.read()) == (0, "")
        finally:
            process.kill()
    assert events.count('"finish_reason":"') == 64
    assert events.endswith("data: [DONE]\n\n")
