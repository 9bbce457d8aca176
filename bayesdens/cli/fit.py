"""``bayesdens fit``."""

import argparse
from typing import Any

from bayesdens.cli import regression
from bayesdens.cli.options import add_shared_options, fit_keywords, given
from bayesdens.cli.output import Result


def register(subparsers: Any) -> None:
    """Add the command."""
    parser = subparsers.add_parser(
        "fit",
        help="fit a kernel regression",
        description="Fit a kernel regression, and print its estimates and checks.",
        epilog='Example: bayesdens fit engel "foodexp ~ income" --auto --out results',
    )
    add = regression.add_model_options(parser).add_argument
    add("--errors", type=str.lower, choices=regression.ERRORS, help="(default: robust-kernel)")
    add(
        "--auto",
        action="store_true",
        help="choose the errors, degree and scale that are not given, by marginal likelihood",
    )
    add_shared_options(parser)
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> Result:
    """Fit one model, or the best of several."""
    data = regression.read_checked(args)
    choices = given(args, regression.MODEL_OPTIONS)

    from bayesdens.regression.model import KernelRegression
    from bayesdens.regression.selection import select_model

    if args.auto:
        for name in {"degree", "scale"} & set(choices):
            choices[f"{name}s"] = [choices.pop(name)]
        comparison = select_model(args.formula, data, **choices, **fit_keywords(args))
        return regression.comparison_result(args.formula, comparison)
    fit = KernelRegression(args.formula, **choices).fit(data, **fit_keywords(args))
    result = Result(
        text=f"{fit}\n\n{fit.marginal_likelihood()}",
        values={"formula": args.formula, "rows": len(fit.design.y)},
        notes=fit.notes,
        tables=regression.fit_tables(fit),
        interrupted=fit.interrupted,
    )
    return regression.with_details(result, fit, fit)
