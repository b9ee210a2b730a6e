"""Says who waits for what when nothing can move."""

from npusim.engine.machine import Machine
from npusim.engine.trace import waiting_op
from npusim.errors import Finding

_WAITS_SHOWN = 12


def deadlock(machine: Machine) -> Finding:
    waits = []
    for core in machine.cores.values():
        for pipe in core.pipes.values():
            if pipe.stuck and pipe.stuck[1].kind != "look_ahead":
                waits.append(waiting_op(*pipe.stuck).location(core.name, note=f"waits for {pipe.stuck[1].name}"))
        if request := core.scalar.request:
            waits.append(request.op.location(core.name, note=f"waits for channel {request.channel.name}"))
    return Finding("deadlock", f"{len(waits)} waits can never end", tuple(waits[:_WAITS_SHOWN]))
