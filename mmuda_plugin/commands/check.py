"""Read all of a config's data, list its problems, and draw the domain gap."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from ..errors import InputError
from .common import config_arguments, read_config


def add_arguments(parser: ArgumentParser) -> None:
    config_arguments(parser)
    parser.add_argument('--out', help='for the results; by default, check/ in the work directory')
    parser.add_argument(
        '--samples', type=int, default=50, help='how many files of each domain are compared'
    )
    parser.add_argument(
        '--target-labels',
        action='store_true',
        help="read the training target's labels too, and draw their class shares",
    )


def run(args: Namespace) -> None:
    cfg = read_config(args)

    from ..check.findings import PROBLEMS, claim, counted, printable
    from ..check.run import check

    out = Path(args.out or Path(cfg.work_dir, 'check')).expanduser()
    claim(out)
    findings = check(cfg, samples=args.samples, target_labels=args.target_labels)
    is_shipped = args.config.startswith('mmuda_plugin::')
    base = args.config if is_shipped else str(Path(args.config).resolve())
    print(findings.text(base))
    if findings.settings and (args.source_root or args.target_root or args.cfg_options):
        print("\nThe suggestions do not include this command's flags. Give those again.")
    print(f'\nWrote {", ".join(findings.write(out, base))} into {printable(out)}', flush=True)
    if findings.problems:
        count = counted(findings.problem_count, 'problem')
        raise InputError(f'The check found {count}. The full list is {printable(out / PROBLEMS)}.')
    print(f'No problems, and {counted(len(findings.warnings), "warning")}.')
