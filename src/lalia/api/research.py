"""The functions that run a published system, once or as a study."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING

from lalia.api.bots import Folder, first_process_only
from lalia.building.budget import Budget
from lalia.building.workspace import Workspace
from lalia.console import note
from lalia.systems.catalogue import LOW_RESOURCE, open_system
from lalia.systems.config import Changes, read_toml
from lalia.systems.recipe import read_recipe

if TYPE_CHECKING:
    from lalia.bot.bot import Bot
    from lalia.studying.findings import Findings


def train(
    recipe: Folder, out: Folder, *, data: Folder | None = None, set: Changes = (), overwrite: bool = False
) -> Bot:
    """Train what a TOML file describes into a bot. The same call resumes one that was interrupted.

    Paths in the file start from `data`, or else from the file's own folder. `set` changes its values.
    """
    first_process_only()
    workspace = Workspace(Path(out), overwrite)
    path, folder = os.fspath(recipe), Path(data or Path(recipe).parent)
    if str((values := read_toml(path, set)).get("system", LOW_RESOURCE)).lower() != LOW_RESOURCE:
        system = open_system(values, path, folder)
        system.checkpoint = workspace.checkpoint_of
        with workspace.claimed(system.job.identity):
            from lalia.building.build import assemble

            return assemble(system.job, workspace, Budget(None), system.train)
    own, corpus, job = read_recipe(values, path, folder)
    with workspace.claimed(job.identity):
        from lalia.building.build import build
        from lalia.systems.low_resource import LowResource

        return build(job, workspace, Budget(None), LowResource(own, corpus, workspace.checkpoint_of))


def study(
    file: Folder,
    out: Folder | None = None,
    *,
    data: Folder | None = None,
    set: Changes = (),
    shard: str | None = None,
    run: bool = True,
) -> Findings:
    """Do the runs of a TOML file that `out` does not hold yet, and write the tables of all that it then holds.

    `shard`, such as "2/4", does one machine's share. Without `run`, nothing is trained.
    """
    from lalia.studying.findings import Findings
    from lalia.studying.plan import Plan, parse_shard
    from lalia.studying.store import Store
    from lalia.studying.writing import write

    first_process_only()
    part = parse_shard(shard)
    plan = Plan.read(os.fspath(file), Path(data or Path(file).parent), set)
    store = Store(Path(out or f"{Path(file).stem}-results"))
    if run and (todo := [own for own in plan.shard(*part) if not store.has(own)]):
        from lalia.studying.running import run_all

        run_all(plan, todo, store)
    findings = Findings.of(plan, store)
    if findings.missing:
        note(f"{len(findings.missing):,} of the {len(plan.runs):,} runs are not in {store.runs} yet.")
    if findings.cells:
        write(findings, store.claimed())
    return findings
