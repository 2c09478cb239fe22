"""Run the command line in real processes, with hooks that watch them and make trouble."""

import multiprocessing
import os
import resource
import signal
import subprocess
import sys
import time
from pathlib import Path

import mmengine.config.config
import torch
from mmengine.hooks import Hook
from mmengine.registry import HOOKS
from torch.nn.modules.batchnorm import _BatchNorm

from mmuda_plugin.cli import main
from mmuda_plugin.compat.checkpoints import load_checkpoint
from mmuda_plugin.engine.hooks import unwrapped_model
from mmuda_plugin.recipes.processes import free_port

# Importing the hosts takes longer than a tiny run, so a server does it once and forks.
_server = multiprocessing.get_context('forkserver')
_server.set_forkserver_preload(
    ['mmuda_plugin.lidar', 'mmuda_plugin.image', 'mmdet3d.models', 'torch._dynamo']
)


def write_config(cfg, path, *hooks):
    cfg.custom_imports = dict(imports=[*cfg.custom_imports.imports, 'processes'])
    cfg.custom_hooks = list(hooks)
    cfg.log_level = 'WARNING'
    cfg.dump(path)
    return path


def _child(arguments, environment, log):
    os.setpgrp()
    os.environ.update(environment)
    torch.set_num_threads(1)
    mmengine.config.config.FormatCode = lambda text, **_: (text, False)
    with open(log, 'a') as file:
        for stream in 1, 2:
            os.dup2(file.fileno(), stream)
    main(arguments)


def mmuda(command, config, *arguments, ranks=1, launcher='pytorch'):
    """The first rank's exit status, and all that was printed."""
    log = config.with_suffix('.log')
    log.write_text('')
    arguments = [command, str(config), *map(str, arguments)]
    names = {
        'pytorch': ('WORLD_SIZE', 'RANK', 'LOCAL_RANK'),
        'slurm': ('SLURM_NTASKS', 'SLURM_PROCID', 'SLURM_LOCALID'),
    }[launcher]
    shared = dict(MASTER_ADDR='127.0.0.1', MASTER_PORT=str(free_port()), SLURM_NODELIST='localhost')
    shared['XDG_CACHE_HOME'] = os.environ['XDG_CACHE_HOME']
    children, gpus = [], torch.cuda.device_count() or ranks
    for rank in range(ranks):
        own = dict(zip(names, map(str, (ranks, rank, rank % gpus)), strict=True))
        flags = ['--launcher', launcher] if ranks > 1 else []
        children.append(_server.Process(target=_child, args=(arguments + flags, shared | own, log)))
        children[-1].start()
    for child in children:
        child.join(200)
        child.kill()
    return children[0].exitcode, log.read_text()


def shell(*command, cwd, **variables):
    """Run a program as a user would, with this environment activated, and return its output."""
    environment = os.environ | variables | {'PYTHONPATH': str(Path(__file__).parent)}
    environment['PATH'] = f'{Path(sys.executable).parent}{os.pathsep}{environment["PATH"]}'
    done = subprocess.run(
        list(map(str, command)), cwd=cwd, env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-4000:]
    return done.stdout


def saved(work_dir, iteration):
    return load_checkpoint(str(work_dir / f'iter_{iteration}.pth'))


@HOOKS.register_module()
class FreezeStatistics(Hook):
    def before_train_iter(self, runner, **_):
        for module in runner.model.modules():
            if isinstance(module, _BatchNorm):
                module.eval()


@HOOKS.register_module()
class SaveEachRank(Hook):
    """Saves the final state, the first loss, and a draw from where the model's come from."""

    first = None

    def after_train_iter(self, runner, outputs, **_):
        self.first = self.first or dict(loss=outputs['loss'].item(), draw=torch.rand(1).item())

    def after_train(self, runner):
        state = dict(self.first, state=unwrapped_model(runner).state_dict())
        torch.save(state, Path(runner.work_dir, f'rank{runner.rank}.pt'))


@HOOKS.register_module()
class Trouble(Hook):
    """Strikes in the iteration that would end as ``at``, unless the run is a resumed one."""

    def __init__(self, kind, at, rank=0):
        self.kind, self.at, self.rank = kind, at, rank

    def before_train_iter(self, runner, **_):
        if runner.iter + 1 == self.at and runner.rank == self.rank and not runner._resume:
            getattr(self, self.kind)(runner)

    def before_run(self, runner):
        if self.kind == 'lose_disk' and runner.rank == self.rank:
            runner._resume, runner._load_from = False, None

    def kill(self, _):
        os.killpg(0, signal.SIGKILL)

    def kill_while_saving(self, runner):
        os.fsync = lambda file: (os.ftruncate(file, 1000), self.kill(runner))

    def terminate(self, _):
        # As Slurm does: the loader's workers get it too, by then halfway through sending a batch.
        time.sleep(0.3)
        os.killpg(0, signal.SIGTERM)

    def terminate_while_validating(self, runner):
        runner.model.val_step = self.terminate

    def fill_disk(self, _):
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))
