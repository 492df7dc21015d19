"""Offer each distinct kernel to the templates, and keep its plan from one pass to the next."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import cached_property
from typing import cast

from xdsl.context import Context
from xdsl.ir import Block, SSAValue
from xdsl.rewriter import Rewriter

from ..context import CompileContext
from ..dialects.core.ops import ConstantOp
from ..dialects.halves import FEWEST_ELEMENTS, half_form
from ..dialects.kernel.layout import Refusal
from ..dialects.kernel.ops import FusedOp, KernelOp, fingerprint
from ..dialects.kernel.schedule import Schedule
from ..dialects.locations import error_at, op_at
from ..dialects.open_shapes import substitute_symbols
from ..dialects.shapes import Spec, spec_of, type_of
from ..dialects.symbols import Symbol, substituted, symbols_in
from ..dialects.symbols.guards import pins
from ..dialects.symbols.questions import Undecided
from ..dialects.weights import Weight
from ..errors import Error, blaming
from .bufferise.places import Strides
from .chains import gated, lines, rows
from .chains.links import Links
from .contract import direct, narrow, windows, winograd
from .kernels import external, maps, reductions, serial, sorting
from .kernels.kernel import Kernel
from .kernels.site import Site
from .plan import Argument, Plan
from .target import target_for
from .template import Template

TEMPLATES = (
    maps.maps,
    reductions.reduce,
    direct.matmul,
    narrow.codes_product,
    windows.depthwise,
    direct.conv,
    winograd.winograd,
    windows.pool,
    serial.scan,
    sorting.argsort,
    sorting.selection,
    sorting.partition,
    serial.scatter,
    external.call,
    gated.gated,
    rows.rows,
    lines.lines,
)
"""Of those whose estimates are equal, the first gets the kernel."""

_SMALL_WEIGHT = 64


def weight_forms(kernel: KernelOp, weights: Mapping[int, Weight]) -> frozenset[tuple[int, str]]:
    """What the contents of the kernel's constants allow, whether or not they are packed yet."""

    def form(position: int, weight: Weight) -> str | None:
        spec, array = spec_of(kernel.operands[position].type), weight.array
        if spec.dtype == array.dtype == "int8":
            is_small = max(-int(array.min(initial=0)), int(array.max(initial=0))) <= _SMALL_WEIGHT
            return "small" if is_small else None
        if spec.dtype.kind != "f" or spec.rank != 2:
            return None
        if weight.spec == spec:
            return weight.half_form
        if array.dtype == "float32" and spec.size >= FEWEST_ELEMENTS:
            return "float16" if spec.dtype == "float16" else half_form(array.reshape(1, -1))
        return {"uint16": "bfloat16", "float16": "float16"}.get(array.dtype.name)

    found = ((position, form(position, weight)) for position, weight in weights.items())
    return frozenset((position, each) for position, each in found if each)


@dataclass(frozen=True)
class Job:
    """All that a plan depends on. `strides` are those of the operands and then the results."""

    kernel: KernelOp
    strides: tuple[Strides, ...]
    forms: frozenset[tuple[int, str]]
    updated: int | None = None
    """The operand that a scatter updates where it lies."""

    @cached_property
    def symbols(self) -> frozenset[Symbol]:
        members = [(each.spec.shape, each.attrs) for each in self.kernel.members]
        return symbols_in([members, [(each.spec.shape, each.strides) for each in self.strides]])

    def at_hints(self) -> Job:
        kernel, hints = _private_copy(self.kernel), pins(self.symbols)
        assert kernel.parent is not None
        for argument in kernel.parent.args:
            spec = spec_of(argument.type)
            type = type_of(Spec(substituted(spec.shape, hints), spec.dtype))
            Rewriter.replace_value_with_new_type(argument, type)
        substitute_symbols(kernel, hints)
        specs = (spec_of(value.type) for value in (*kernel.operands, *kernel.results))
        pairs = zip(specs, self.strides, strict=True)
        strides = (Strides.of(spec, substituted(each.strides, hints)) for spec, each in pairs)
        return Job(kernel, tuple(strides), self.forms, self.updated)

    @cached_property
    def key(self) -> str:
        """The same in every process, for kernels that can share their code."""
        strides = [each.strides for each in self.strides]
        text = repr((fingerprint(self.kernel), strides, sorted(self.forms)))
        text += "" if self.updated is None else f" in {self.updated}"
        text += "".join(sorted(map(repr, self.symbols)))
        return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()[:20]


@dataclass(frozen=True, eq=False)
class Planned:
    plan: Plan
    template: Template
    site: Site | Links


def guarding(template: Template) -> AbstractContextManager[None]:
    """A failure in a plugin's template is the plugin's, and is reported at its line."""
    if template.is_built_in:
        return nullcontext()
    return blaming(template.function, f"template {template.name}", sparing=Refusal)


class Planner:
    def __init__(self, ctx: CompileContext) -> None:
        self.options, self.target = ctx.options, target_for(ctx.options)
        self.templates: dict[str, Template] = {}
        for each in (*TEMPLATES, *(t for plugin in ctx.plugins for t in plugin.templates())):
            if not isinstance(cast(object, each), Template):
                raise Error(f"{each!r} is not a template", help="mark one with @template(op)")
            if self.templates.setdefault(each.name, each) is not each:
                raise Error(f"two templates are called {each.name}")
        self._plans: dict[tuple[str, Schedule | None], Planned] = {}

    @staticmethod
    def of(ctx: Context) -> Planner:
        context = CompileContext.of(ctx)
        if context.planner is None:
            context.planner = Planner(context)
        return context.planner

    def plan(self, job: Job, schedule: Schedule | None) -> Planned:
        """By the schedule's template, or else the best. Raises `Refusal`."""
        if (known := self._plans.get((job.key, schedule))) is None:
            kernel = _private_copy(job.kernel)
            known = self._by(job, kernel, schedule) if schedule else self._best(job, kernel)
            known = self._plans.setdefault((job.key, known.plan.schedule), known)
            self._plans[job.key, schedule] = known
        return known

    def require(self, job: Job, schedule: Schedule | None) -> Planned:
        try:
            return self.plan(job, schedule)
        except Refusal as refusal:
            if schedule is not None:
                raise error_at(job.kernel, f"the schedule is refused: {refusal}") from None
            help = "give the op a legalisation, a template or a C_FUNCTION"
            raise error_at(job.kernel, str(refusal), help=help) from None

    def offered(self, kernel: KernelOp) -> list[str]:
        return [name for name, template in self.templates.items() if template.takes(kernel)]

    def candidates(self, kernel: KernelOp) -> list[str]:
        """A switch keeps a template from being picked, but a schedule may still name it.

        Chains are switched off by their rules: `rows` is also the name of a fusion rule.
        """
        off = self.options.disabled if isinstance(kernel, FusedOp) else ()
        return [name for name in self.offered(kernel) if name not in off]

    def _best(self, job: Job, kernel: KernelOp) -> Planned:
        plans, reasons = list[tuple[Planned, Undecided | None]](), list[str]()
        for name in self.candidates(kernel):
            try:
                plans.append(self._even_if_pinned(job, kernel, Schedule(name)))
            except Refusal as refusal:
                reasons.append(str(refusal))
        if not plans:
            what = kernel.anchor.name if isinstance(kernel, FusedOp) else "the chain"
            raise Refusal("; ".join([f"no template runs {what}", *reasons]))
        best, undecided = min(plans, key=lambda each: each[0].plan.cycles)
        if undecided:
            raise undecided
        return best

    def _even_if_pinned(
        self, job: Job, kernel: KernelOp, schedule: Schedule
    ) -> tuple[Planned, Undecided | None]:
        """A template that needs ints competes at the hints, and pins them only if it wins."""
        try:
            return self._by(job, kernel, schedule), None
        except Undecided as undecided:
            cause = f"the template {schedule.template}, for {op_at(kernel.parts[-1].anchor)}"
            undecided.cause = undecided.cause or cause
            return self._by(fixed := job.at_hints(), fixed.kernel, schedule), undecided

    def _by(self, job: Job, kernel: KernelOp, schedule: Schedule) -> Planned:
        name, offered = schedule.template, self.offered(kernel)
        if name not in offered:
            known = ", ".join(offered) or "none"
            raise Refusal(f"{name} is no template for this kernel, whose templates are {known}")
        template, plan = self.templates[name], Plan(self.target, self.options, schedule)
        if job.symbols and not template.is_built_in:
            cause = f"the template {name}, which was written for ints"
            raise Undecided([symbol.size for symbol in job.symbols], cause)
        arguments = [
            Argument(each.spec.dtype, each.span, position, each.strides)
            for position, each in enumerate(job.strides)
        ]
        if isinstance(kernel, FusedOp):
            site = Site(Kernel(kernel, plan, arguments, job.updated), dict(job.forms))
        else:
            site = Links(kernel, plan, arguments, dict(job.forms))
        try:
            with guarding(template):
                template.function(site, plan)
                if not plan.stages:
                    raise Error("it must add a stage to the plan, or decline")
            plan.finish()
        except Refusal as refusal:
            raise Refusal(f"{name}: {refusal}") from None
        return Planned(plan, template, site)


def dense_job(kernel: KernelOp) -> Job:
    """For a kernel that is still on tensors."""
    values: list[SSAValue] = [*kernel.operands, *kernel.results]
    makers = ((position, kernel.operands[position].owner) for position in kernel.constants)
    weights = {position: op.weight for position, op in makers if isinstance(op, ConstantOp)}
    strides = tuple(Strides.of(spec_of(x.type)) for x in values)
    return Job(kernel, strides, weight_forms(kernel, weights))


def _private_copy(kernel: KernelOp) -> KernelOp:
    """A plan outlives the op that it was made for, which a later pass may change or erase."""
    block = Block(arg_types=kernel.operand_types)
    copy = kernel.clone(value_mapper=dict(zip(kernel.operands, block.args, strict=True)))
    block.add_op(copy)
    return copy
