"""No Kubernetes and no Docker engine is used: the files are checked against what those would demand."""

import re
import shlex
import shutil
import subprocess
import sys
import tomllib
import zipfile

import jsonschema
import pytest
import yaml
from packaging.requirements import Requirement

from support.doc_pages import ROOT
from support.doc_shell import check_command, parse

SCHEMA = ROOT.parent / "shared/kuberay/ray.io_rayjobs.yaml"
"""KubeRay's ray-operator/config/crd/bases/ray.io_rayjobs.yaml, which the project does not ship."""
MANIFEST = (ROOT / "deploy/rayjob.yaml").read_text()
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())


def strict(schema):
    """`kubectl apply` refuses a field that the schema does not name."""
    if "properties" in schema:
        fields = {name: strict(field) for name, field in schema["properties"].items()}
        return schema | {"properties": fields, "additionalProperties": False}
    return schema | {"items": strict(schema["items"])} if "items" in schema else schema


@pytest.mark.skipif(not SCHEMA.exists(), reason="KubeRay's schema is not beside the repository")
def test_the_manifest_fits_kuberays_schema_and_mistakes_do_not():
    job, definition = yaml.safe_load(MANIFEST), yaml.load(SCHEMA.read_text(), yaml.CSafeLoader)["spec"]
    versions = {f"{definition['group']}/{one['name']}": one for one in definition["versions"] if one["served"]}
    validator = jsonschema.Draft4Validator(strict(versions[job["apiVersion"]]["schema"]["openAPIV3Schema"]))
    assert job["kind"] == definition["names"]["kind"]
    validator.validate(job)
    for right, wrong in (("mode: token", "mode: tokens"), ("secretRef", "secretref"), ('"0"', "0"), ("24Gi", "24GB")):
        assert not validator.is_valid(yaml.safe_load(MANIFEST.replace(right, wrong))), wrong


def test_the_manifest_asks_for_a_token_our_ray_and_room_for_its_workers():
    job = yaml.safe_load(MANIFEST)["spec"]
    cluster = job["rayClusterSpec"]
    (ray,) = [one for one in map(Requirement, PROJECT["project"]["dependencies"]) if one.name == "ray"]
    assert cluster["authOptions"] == {"mode": "token"}
    assert cluster["rayVersion"] in ray.specifier
    (group,) = cluster["workerGroupSpecs"]
    cores = int(group["template"]["spec"]["containers"][0]["resources"]["limits"]["cpu"])
    assert parse(shlex.split(job["entrypoint"])[1:])["workers"] == group["maxReplicas"] * cores


@pytest.mark.slow
def test_the_files_that_the_dockerfile_copies_build_the_whole_package(tmp_path):
    dockerfile, image = (ROOT / "deploy/Dockerfile").read_text(), tmp_path / "image"
    image.mkdir()
    for *sources, target in map(str.split, re.findall(r"^COPY (.*)", dockerfile, re.M)):
        for source in sources:
            (shutil.copytree if (ROOT / source).is_dir() else shutil.copy)(ROOT / source, image / target)
    check_command(shlex.split(re.search(r"^RUN (pip .*)", dockerfile, re.M)[1]))
    pip = [sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", "--no-index", "--no-build-isolation"]
    subprocess.run([*pip, "--wheel-dir", tmp_path, image], check=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        folders = PROJECT["tool"]["setuptools"]["package-dir"].values()
        files = (file for folder in folders for kind in ("*.py", "*.toml") for file in (ROOT / folder).rglob(kind))
        assert {f"isoloom/{file.relative_to(ROOT)}" for file in files} <= set(wheel.namelist())
