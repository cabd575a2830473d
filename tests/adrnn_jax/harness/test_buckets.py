"""Runs in a bucket, against an emulator of Google Cloud Storage on the loopback address."""

import socketserver
import uuid
from pathlib import Path

import pytest
from runs import OFTEN, assert_same_run, free_port, saved_steps

import adrnn_jax
from adrnn_jax.harness.errors import Stopped
from adrnn_jax.harness.store import buckets

fsspec = pytest.importorskip("fsspec")
emulator = pytest.importorskip("gcp_storage_emulator.server")


@pytest.fixture(scope="module")
def server():
    port = free_port()
    with pytest.MonkeyPatch.context() as patch:
        # Without these, the client would seek credentials and the bucket's layout at Google.
        patch.setenv("STORAGE_EMULATOR_HOST", f"http://127.0.0.1:{port}")
        patch.setenv("GCSFS_EXPERIMENTAL_ZB_HNS_SUPPORT", "false")
        patch.setitem(fsspec.config.conf, "gs", {"token": "anon"})
        # The client hangs up once it has a file's size, and the emulator would print that.
        patch.setattr(socketserver.BaseServer, "handle_error", lambda *_: None)
        patch.setattr(socketserver.TCPServer, "request_queue_size", 256)  # it asks for many at once
        with emulator.create_server("127.0.0.1", port, in_memory=True, default_bucket="bucket"):
            yield


@pytest.fixture
def url(server):
    return f"gs://bucket/{uuid.uuid4().hex}"


def test_a_run_trains_resumes_and_is_read_in_a_bucket(adrnn, train, toy, url):
    train("whole")
    assert train(f"{url}/run", OFTEN, "--config.train.steps=3").status == 0
    assert train(f"{url}/run").status == 0
    assert_same_run(copy := buckets.local(f"{url}/run"), "whole")
    assert saved_steps(copy) == [3, 40]
    train(f"{url}/run", "--config.seed=1").refused(f"{url}/run", "seed=0")
    train(url).refused("other files")

    with buckets.output(f"{url}/data") as data:
        data.write_text("examples")
    settings = f"--config.train.data={url}/data", f"--config.train.init_from={url}/run"
    assert train("tuned", *settings).status == 0
    assert adrnn("evaluate", f"{url}/run", f"{url}/data", "--json").json[0]["set"] == "all"
    assert adrnn("report", f"{url}/run", f"--out={url}/report.html").status == 0
    assert "adrnn report" in buckets.local(f"{url}/report.html").read_text()
    assert sorted(path.name for path in Path().iterdir()) == ["tuned", "whole"]


def test_models_data_sets_and_answers_go_to_a_bucket(adrnn, url):
    adrnn_jax.save_model(adrnn_jax.load_model("locrnn-mazes"), Path(url, "model"))
    generate = "generate", "mazes/size_9", "--examples=2", "--original=test", f"--out={url}"
    data = adrnn(*generate).out.strip()
    adrnn(*generate).refused(data, "already exists")
    assert adrnn_jax.evaluate(f"{url}/model", data).accuracy == 1
    with buckets.output(f"{url}/maze.txt") as file:
        file.write_text("#####\n#S E#\n#####")
    assert (
        f"{url}/out/maze.route.png"
        in adrnn("solve", url, f"{url}/maze.txt", f"--out={url}/out").out
    )
    assert buckets.occupied(f"{url}/out/maze.route.png")
    adrnn("evaluate", f"{url}/absent", data).refused("absent", "no model")


@pytest.fixture
def moments(monkeypatch):
    """run() -> the bucket after each of its requests, as a kill then would leave it."""
    fs = fsspec.filesystem("memory")
    monkeypatch.setattr(type(fs), "store", {})

    def of(run, every):
        found = []

        def copying(method):
            return lambda *arguments: (method(*arguments), found.append(fs.cat(fs.find("/run"))))

        with monkeypatch.context() as patch:
            for name in ("put_file", "rm_file"):
                patch.setattr(type(fs), name, copying(getattr(type(fs), name)))
            run()
        assert len(found) > 40
        for objects in [*found[:3], *found[3::every]]:
            fs.store.clear()
            fs.pipe(objects)
            yield

    return of


def test_a_kill_between_any_two_requests_loses_nothing(judged, moments):
    """The run restarts once, and keeps the restart."""
    restart = ["test.seed=9"]
    judged(restart, workdir="whole")
    for _ in moments(lambda: judged(restart, "run.save_every=0", workdir="memory://run"), 7):
        assert judged(restart, workdir="memory://run").status == 0
        assert_same_run(buckets.local("memory://run"), "whole")


def test_the_newer_of_two_runs_keeps_the_folder(url):
    older, newer = buckets.Mirror(url), buckets.Mirror(url)
    older.claim()
    newer.claim()
    newer.push()
    with pytest.raises(Stopped, match="newer run"):
        older.push()
