import csv
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote

import lpips
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy import stats
from torchvision.transforms.functional import to_tensor

from benchmarks.random_turbo import write_sd_turbo
from tests.evals.test_fid import write_pictures
from ticl.catalogue.models import ALEXNET
from ticl.errors import TiclError
from ticl.evals.fid.compare import FidSettings, compare
from ticl.evals.intervals import set_score
from ticl.evals.jobs.file import read_job
from ticl.evals.jobs.names import safe_name
from ticl.evals.jobs.run import run_job
from ticl.evals.jobs.share import Share, find_share
from ticl.generators.stylegan.loading import save_stylegan
from ticl.generators.stylegan.network import Architecture, StyleGan
from ticl.user_study.study import read_key

HEAD = """
generators = "tiny.safetensors"
targets = ["night"]
seeds = 4
batch_size = 2
reference = "real/{target}"
[scores]
features = "clip"
perceptual = "dinov2"
"""
TINT = '[[methods]]\nname = "tint"\nmethod = "tint"\n'
NADA = '[[methods]]\nname = "=1+1"\nmethod = "nada"\nsteps = 2\n'
ALL_KINDS = f"""{HEAD}cameras = {{ day = "real/day", target = "real/{{target}}" }}
{NADA}
[[methods]]
name = "<b>x"
method = "stylegan"
recipe = "paper"
steps = 3
[[methods]]
name = "CLIPstyler"
method = "clipstyler"
steps = 1
size = 32
crops = 2
content = "dinov2"
"""


def editor(method, line):
    return f'[[methods]]\nname = "mine"\nmethod = "{method}"\n{line}\n'


def write_generator(path, seed=0):
    torch.manual_seed(seed)
    save_stylegan(StyleGan(Architecture((8, 8, 8, 8), (16, 16))), path, force=True)


def write_inputs(folder):
    write_generator(folder / "tiny.safetensors")
    write_pictures(folder / "real/night", 5, 1)
    write_pictures(folder / "real/day", 5, 0)


def contents(output):
    files = [*output.glob("table*"), *output.glob("report/*/*/[!.]*"), *output.glob("images/*/*/*/[!.]*")]
    return {path.relative_to(output).as_posix(): path.read_bytes() for path in files}


def written_at(output):
    return {path: path.stat().st_mtime_ns for path in output.glob("images/*/*/*/[!.]*")}


@pytest.fixture(scope="module", autouse=True)
def one_thread():
    """Rounding depends on the number of threads, and these tests compare bytes."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("OMP_NUM_THREADS", "1")
        yield
    torch.set_num_threads(before)


@pytest.fixture(scope="module")
def whole(tmp_path_factory, tiny_home):
    """A job with each kind of optimised method, and its results from one uninterrupted process."""
    folder = tmp_path_factory.mktemp("whole")
    write_inputs(folder)
    (folder / "job.toml").write_text(ALL_KINDS)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TICL_HOME", str(tiny_home))
        run_job(read_job(folder / "job.toml"), folder / "out", device="cpu")
    return folder / "job.toml", folder / "out"


@pytest.fixture
def run(tmp_path, tiny_models, cli):
    write_inputs(tmp_path)

    def call(text, *options):
        (tmp_path / "job.toml").write_text(text)
        return cli("job", "run", tmp_path / "job.toml", "-o", tmp_path / "out", *options)

    return call


def test_the_table_is_what_ticl_fid_measures_on_the_pictures(whole, tiny_models):
    job, output = whole
    manifest = json.loads((output / "manifest.json").read_text())
    assert [row["method"] for row in manifest["table"]] == ["source", "=1+1", "<b>x", "CLIPstyler"]
    for row in manifest["table"]:
        folder = f"images/tiny/night/{safe_name(row['method'])}"
        expected = compare(output / folder, job.parent / "real/night", FidSettings("clip"))
        assert (row["fid"], row["kid"]) == pytest.approx((expected.fid, expected.kid.value), rel=1e-3)
        scores = [manifest["images"][f"{folder}/seed000{seed}.png"] for seed in range(4)]
        assert row["perceptual"] == pytest.approx(np.mean([entry["perceptual"] for entry in scores]))
        assert (row["perceptual"] > 0) == (row["shift"] != 0) == (row["method"] != "source")
    assert manifest["complete"] and manifest["job"]["seeds"] == [0, 1, 2, 3]
    assert len(manifest["made_from"]["*/*/%3Cb%3Ex/*"]["weights_sha256"]["head"]) == 64


def test_every_score_has_an_interval_and_differences_are_paired(whole):
    _, output = whole
    manifest = json.loads((output / "manifest.json").read_text())

    def scores(method, name):
        folder = f"images/tiny/night/{safe_name(method)}"
        return [manifest["images"][f"{folder}/seed000{seed}.png"][name] for seed in range(4)]

    def ends(row, name):
        return pytest.approx((row[name] - row[f"{name}_ci95"], row[name] + row[f"{name}_ci95"]), abs=1e-9)

    for row, difference in zip(manifest["table"][1:3], manifest["differences"][1:], strict=True):
        assert min(row["fid_ci95"], difference["fid_ci95"]) > 0 and row["kid_ci95"] > 2 * row["kid_error"]
        assert difference["fid"] == pytest.approx(manifest["table"][-1]["fid"] - row["fid"])
        for name in ("perceptual", "scene_kept", "judge", "judge_dinov2", "shift"):
            own, last = scores(row["method"], name), scores("CLIPstyler", name)
            assert tuple(stats.ttest_1samp(own, 0).confidence_interval()) == ends(row, name)
            assert tuple(stats.ttest_rel(last, own).confidence_interval()) == ends(difference, name)
    lines = [line for line in (output / "table.md").read_text().splitlines() if line.startswith("| tiny")]
    assert [line.count("±") for line in lines] == [7] * 4 + [6] * 3


def test_the_interval_of_a_sets_score_covers_the_truth_19_times_in_20():
    random, covered = np.random.default_rng(0), 0
    for values in random.normal(3, 1, (400, 60)):
        score = set_score(lambda chosen, values=values: values[chosen].mean() ** 2, len(values))
        covered += abs(score.value - 9) < score.ci95
    assert 0.92 < covered / 400 < 0.98


def test_the_sheet_has_a_column_per_method_and_a_row_per_picture(whole):
    _, output = whole
    sheet = np.asarray(Image.open(output / "report/tiny/night/sheet.jpg").convert("L"), float)
    for row, column, method in ((0, 0, "source"), (3, 2, "%3Cb%3Ex"), (1, 3, "CLIPstyler")):
        picture = Image.open(output / f"images/tiny/night/{method}/seed000{row}.png").convert("L")
        shown = sheet[18 + 34 * row :, 34 * column :][:32, :32]
        assert np.corrcoef(shown.ravel(), np.ravel(picture))[0, 1] > 0.9
    assert Image.open(output / "report/tiny/night/light-and-scene.png").width > 500


def test_the_report_says_why_a_cell_is_empty(run):
    job = (
        HEAD.replace('reference = "real/{target}"', "")
        + 'cameras = { day = "real/day", target = "real/day" }\n'
    )
    report = json.loads(run(job + TINT, "--seeds", 2, "--json").out)
    assert [report["table"][1][name] for name in ("kid", "fid_ci95", "shift")] == [None] * 3
    for words in ("KID is empty, since", "FID has no interval", "Shift is empty where"):
        assert words in " ".join(report["notes"])


def test_a_job_exports_to_a_study_with_plain_group_names(run, cli, tmp_path):
    write_pictures(tmp_path / "photos", 2, 0)
    write_generator(tmp_path / "my [best].safetensors")
    on_photos = 'folder = "photos"\ntargets = "10pm"\n' + HEAD[HEAD.index("[scores]") :]
    assert run(on_photos + TINT).code == 0
    (tmp_path / "out").rename(tmp_path / "on-photos")
    assert run(HEAD + TINT, "--generator", tmp_path / "my [best].safetensors").code == 0
    for results, group in (("on-photos", "22:00"), ("out", "my [best]/night")):
        assert cli("study", "export", tmp_path / results, "-o", tmp_path / f"{results}-study").code == 0
        key = read_key(tmp_path / f"{results}-study.key.json")
        assert {(one.group, one.method) for one in key.stimuli.values()} == {(group, "tint")}


def test_method_names_stay_text(whole):
    _, output = whole
    markdown, latex = ((output / name).read_text() for name in ("table.md", "table.tex"))
    assert "&lt;b&gt;x" in markdown and "<b>" not in markdown
    assert r"& \ensuremath{<}b\ensuremath{>}x &" in " ".join(latex.split())
    rows = csv.DictReader((output / "table.csv").read_text().splitlines())
    assert [row["method"] for row in rows][1:3] == ["'=1+1", "<b>x"]


@given(st.text(min_size=1, max_size=30) | st.sampled_from(["..", "../x", "NUL", "con.png", "-rf", "a%41"]))
def test_names_are_safe_and_reversible(text):
    name = safe_name(text)
    assert unquote(name) == text
    assert not set(name) & set('<>:"/\\|?*\0') and name[0] not in ".-" and name[-1] not in ". "
    assert name.partition(".")[0].lower() not in ("nul", "con")


def test_shards_give_the_same_results_as_one_process(whole, tmp_path, tiny_models, cli):
    job, expected = whole
    options = "job", "run", job, "-o", tmp_path, "--device", "cpu", "--json", "--shard"
    outcomes = [json.loads(cli(*options, shard).out) for shard in ("3/3", "2/3")]
    assert not json.loads((tmp_path / "manifest.json").read_text())["complete"]
    assert not (tmp_path / "table.md").exists()
    outcomes.append(json.loads(cli(*options, "1/3").out))
    assert [(o["made"], o["complete"]) for o in outcomes] == [(6, False), (4, False), (6, True)]
    assert contents(tmp_path) == contents(expected)


def test_two_accelerate_processes_give_the_same_results_as_one(whole, tmp_path, tiny_models):
    job, expected = whole
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    launch = f"-m accelerate.commands.launch --multi_gpu --num_processes 2 --main_process_port {port} -m ticl"
    command = [sys.executable, *launch.split(), "job", "run", job, "-o", tmp_path, "--device", "cpu"]
    finished = subprocess.run(command, capture_output=True, text=True)
    assert finished.stderr.count("made 8 pictures") == 2, finished.stderr
    assert contents(tmp_path) == contents(expected)


def test_a_killed_run_resumes_without_redoing_or_losing_work(whole, tmp_path, tiny_models):
    job, expected = whole
    command = [sys.executable, "-m", "ticl", "job", "run", job, "-o", tmp_path, "--device", "cpu"]
    with subprocess.Popen(command) as process:
        while len(written_at(tmp_path)) < 9 and process.poll() is None:
            time.sleep(0.01)
        process.kill()
    before = written_at(tmp_path)
    assert process.returncode == -signal.SIGKILL and 9 <= len(before) < 16
    assert run_job(read_job(job), tmp_path, device="cpu").made == 16 - len(before)
    assert before.items() <= written_at(tmp_path).items()
    assert contents(tmp_path) == contents(expected)


def test_a_half_written_batch_is_completed_exactly(whole, tmp_path, tiny_models):
    job, expected = whole
    shutil.copytree(expected, tmp_path / "out")
    (tmp_path / "out/images/tiny/night/%3Cb%3Ex/seed0001.png").unlink()
    assert run_job(read_job(job), tmp_path / "out", device="cpu").made == 1
    assert contents(tmp_path / "out") == contents(expected)


def test_a_changed_job_is_noticed_and_only_what_changed_is_redone(run, tmp_path):
    output = tmp_path / "out"
    first = run(HEAD + TINT + NADA).out
    before, changed = contents(output), HEAD + TINT + NADA.replace("steps = 2", "steps = 3")
    refused = run(changed)
    assert refused.code == 1 and "=1+1: steps was 2, now 3" in refused.err and "4 pictures" in refused.err
    assert contents(output) == before
    redone = run(changed, "--redo-changed")
    assert "made 4 pictures" in redone.err and redone.out != first
    write_generator(tmp_path / "tiny.safetensors", seed=1)
    assert "tiny: other content" in run(changed).err


def test_a_job_can_grow_shrink_and_be_rescored_without_redoing_pictures(run, tmp_path):
    first = run(HEAD).out
    assert "made 6 pictures" in run(HEAD + TINT, "--seeds", 5).err
    shrunk = run("# a comment\n" + HEAD)
    assert (
        shrunk.out == first and "made 0" in shrunk.err and "6 pictures that the job no longer" in shrunk.err
    )
    for text, options in (
        (HEAD.replace('"clip"', '"dinov2"'), ()),
        (HEAD, ("--reference", tmp_path / "real/day")),
    ):
        rescored = run(text, *options)
        assert "made 0" in rescored.err and rescored.out.splitlines()[2] != first.splitlines()[2]
    write_pictures(tmp_path / "real/night", 5, 3)
    assert run(HEAD).out.splitlines()[2] != first.splitlines()[2]


def test_a_process_stops_when_another_changes_the_job(run, tmp_path):
    (tmp_path / "old.toml").write_text(HEAD + TINT)

    def change(label, done, total):
        if done == 2:
            run("truncation = 0.5" + HEAD + TINT, "--redo-changed")
            (tmp_path / "out/images/tiny/night/tint/seed0003.png").unlink()

    with pytest.raises(TiclError, match="another run has changed"):
        run_job(read_job(tmp_path / "old.toml"), tmp_path / "out", on_progress=change)
    assert not (tmp_path / "out/images/tiny/night/tint/seed0003.png").exists()


@pytest.mark.filterwarnings("ignore::UserWarning:torchvision")
def test_lpips_scores_and_a_saved_reference(run, tmp_path, tiny_models, monkeypatch, cli):
    home = shutil.copytree(tiny_models, tmp_path / "home", copy_function=os.link)
    monkeypatch.setenv("TICL_HOME", str(home))
    alexnet = lpips.LPIPS(net="alex", pnet_rand=True, verbose=False)
    layers = {name.split(".", 1)[1]: value for name, value in alexnet.net.state_dict().items()}
    torch.save({f"features.{name}": value for name, value in layers.items()}, ALEXNET.files[0].manual_path)
    job = (
        HEAD.replace('perceptual = "dinov2"', 'perceptual = "lpips-alex"').replace(
            "real/{target}", "real.npz"
        )
        + TINT
    )
    cli("fid", tmp_path / "real/night", "--save-stats", tmp_path / "real.npz", "--features", "clip")
    assert "LPIPS" in run(job).out

    def load(method):
        picture = Image.open(tmp_path / f"out/images/tiny/night/{method}/seed0000.png")
        return torch.nn.functional.interpolate(to_tensor(picture)[None], 256, mode="bilinear")

    scores = json.loads((tmp_path / "out/manifest.json").read_text())["images"]
    expected = alexnet(load("tint"), load("source"), normalize=True).item()
    assert scores["images/tiny/night/tint/seed0000.png"]["perceptual"] == pytest.approx(expected, rel=1e-3)
    assert "clip features against dinov2" in run(job.replace('"clip"', '"dinov2"')).err


def test_a_folder_of_photos_and_a_researchers_own_pictures(run, tmp_path):
    write_pictures(tmp_path / "photos/trip", 2, 0, (200, 100))
    shutil.copy(tmp_path / "photos/trip/0.png", tmp_path / "photos/x.PNG")
    shutil.copytree(tmp_path / "photos", tmp_path / "mine/22h00")
    job = 'folder = "photos"\nsize = 200\ntargets = "10pm"\n' + HEAD[HEAD.index("[scores]") :] + TINT
    job += '[[methods]]\nname = "mine"\nmethod = "folder"\npath = "mine/{target}"\n'
    source, tint, mine = json.loads(run(job, "--json").out)["table"]
    assert source["fid"] == 0 and mine["fid"] < 1e-6 < tint["fid"] and mine["perceptual"] < tint["perceptual"]

    Image.new("RGB", (9, 9)).save(tmp_path / "mine/22h00/x.PNG")
    assert "mine/x: other content" in run(job).err
    assert "made 9" in run(job.replace("200", "50"), "--redo-changed").err
    assert Image.open(tmp_path / "out/images/photos/22h00/tint/trip%2F1.png").size == (50, 25)
    (tmp_path / "mine/22h00/x.PNG").unlink()
    assert "lacks 1 of 3" in run(job).err


def test_all_three_editors_edit_a_folder_at_its_own_size(run, tmp_path):
    write_pictures(tmp_path / "photos", 2, 0)
    write_sd_turbo(tmp_path / "turbo")
    job = HEAD.replace("seeds = 4", 'folder = "photos"').replace("night", "sunset").replace("{target}", "day")
    for method, extra in (
        ("relight", "lights = false"),
        ("stylegan", 'recipe = "paper"\nperceptual = "dinov2"\ninversion_steps = 1'),
        ("diffusion", 'generator = "turbo"'),
    ):
        job += f'[[methods]]\nname = "{method}"\nmethod = "{method}"\nsteps = 2\n{extra}\n'
    _, *rows = json.loads(run(job, "--json").out)["table"]
    assert len(rows) == 3 and all(row["perceptual"] > 0 for row in rows)
    assert {Image.open(path).size for path in written_at(tmp_path / "out")} == {(48, 40)}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("seeds = ", "not TOML"),
        ("version = 2", "update ticl"),
        (HEAD.replace("targets", "target"), "target: no such setting here; did you mean 'targets'"),
        (HEAD + editor("diffusion", "ticl_weight = 2"), "ticl_weight is for method relight or stylegan"),
        (HEAD + editor("diffusion", "noise = 0"), "noise must be a number from 0.001 to 1"),
        (HEAD + editor("stylegan", "seed = 2"), "seed is for method relight or diffusion"),
        (HEAD + editor("stylegan", "raw = true"), "raw has no effect on seeds"),
        (HEAD + editor("stylegan", "truncation = 0.5"), "for the whole job"),
        (HEAD + editor("relight", 'lights = "no"'), "True or False"),
        (HEAD + editor("relight", "step = 1"), "did you mean 'steps'"),
        (HEAD.replace('"night"', '"teatime"'), "not a time of day"),
        (HEAD.replace('"night"', '"22:00", "10pm"'), "two targets"),
        (HEAD.replace("seeds = 4", "seeds = 10_000_000_000"), "from 2 to"),
        (HEAD.replace("seeds = 4", ""), "either seeds or folder"),
        (HEAD.replace("tiny.", "absent."), "unknown generator"),
        (HEAD.replace("real/", "absent/"), "No such file"),
        (HEAD.replace("real/{target}", "."), "overlaps"),
        (HEAD + TINT + "steps = 3", "steps: no such setting"),
        (HEAD + NADA.replace("2", "-2"), "steps: Input should be greater"),
        (HEAD + TINT.replace('method = "tint"', 'method = "magic"'), "must be one of"),
        (HEAD + TINT.replace('name = "tint"', 'name = "Source"'), "two methods"),
    ],
)
def test_a_bad_job_gets_one_line_before_any_work(text, cause, run, tmp_path):
    refused = run(text)
    assert refused.code == 1 and cause in refused.err and refused.err.count("\n") == 1
    assert not (tmp_path / "out").exists()


def test_other_peoples_files_are_not_overwritten(run, tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out/table.csv").write_text("mine")
    assert "not written by a ticl job" in run(HEAD).err
    assert os.listdir(tmp_path / "out") == ["table.csv"]  # noqa: PTH208


@given(st.integers(1, 5), st.lists(st.integers(1, 4), min_size=5, max_size=5), st.integers(0, 1))
def test_shares_cover_every_task_once(shards, processes, first):
    done = []
    for index in range(first, shards + first):
        shard, count = find_share(f"{index}/{shards}").shard, processes[index - first]
        for rank in range(count):
            done += Share(shard, shards, rank, count).of(range(50))
    assert sorted(done) == list(range(50))


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ("PMI_RANK=5 PMI_SIZE=8 SLURM_LOCALID=1", (5, 8, 1)),
        ("PMI_RANK=5 SLURM_NTASKS=8 SLURM_LOCALID=1", (5, 8, 1)),
        ("PMI_RANK=5 PMI_SIZE=8", (5, 8, 5)),
        ("RANK=6 WORLD_SIZE=8 LOCAL_RANK=2 SLURM_LOCALID=0", (6, 8, 2)),
        ("SLURM_PROCID=0 SLURM_NTASKS=8 SLURM_LOCALID=0", (0, 1, 0)),  # a batch script, which runs once
    ],
)
def test_each_launcher_gives_each_process_its_own_gpu(monkeypatch, variables, expected):
    monkeypatch.setattr(os, "environ", dict(pair.split("=") for pair in variables.split()))
    share = find_share()
    assert (share.rank, share.processes, share.local_rank) == expected


@pytest.mark.parametrize("text", ["", "3", "4/3", "0/0", "-1/2", "a/b"])
def test_bad_shards_are_refused(text):
    with pytest.raises(TiclError, match="not a shard"):
        find_share(text)


@pytest.mark.parametrize("generator", ["lhq", "church", "bedroom"])
def test_shipped_jobs_describe_the_papers_table(generator):
    job = read_job(Path(__file__).parents[2] / f"jobs/table12-{generator}.toml")
    assert (job.generators, job.targets, len(job.seeds)) == ([generator], ["night", "sunset"], 5000)
    kinds = [getattr(method, "loss", method.method) for method in job.methods]
    assert kinds == ["nada", "clipstyler", "clip", "directional", "ticl"]


def test_the_shipped_comparison_gives_its_methods_the_same_effort():
    job = read_job(Path(__file__).parents[2] / "jobs/ticl-against-clip.toml")
    compared = job.methods[-3:]
    assert len(job.seeds) >= 24 and [method.loss for method in compared] == ["clip", "directional", "ticl"]
    assert len({replace(method.settings(), loss="ticl") for method in compared}) == 1
