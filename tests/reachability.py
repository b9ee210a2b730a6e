"""A brute-force judge of ordering that shares nothing with the race checker: a graph of all ops, and sets of bytes."""

from collections import defaultdict
from functools import cache
from graphlib import CycleError, TopologicalSorter
from itertools import combinations

import numpy as np
from support import launched

from npusim.isa.tile import Tile


def programs(source):
    """Each core's spec and its (op, registers), without the simulator's own look-ahead marks."""
    for spec, program in launched(source).programs.items():
        ops = [(op, registers) for calls in program for recording, registers in calls for op in recording.ops]
        yield spec, [(op, registers) for op, registers in ops if not (op.signal and op.signal.kind == "look_ahead")]


@cache
def _bytes(address, shape, strides, item_bytes):
    addresses = np.array(address)
    for extent, stride in zip((*shape, item_bytes), (*strides, 1), strict=True):
        addresses = np.add.outer(addresses, np.arange(extent) * stride)
    return frozenset(addresses.ravel().tolist())


def conflicting_pairs(source):
    """Pairs of instructions, each as (core, position), of different pipes that share a byte which one writes."""
    users = defaultdict(lambda: defaultdict(list))
    for spec, ops in programs(source):
        for position, (op, registers) in enumerate((op, registers) for op, registers in ops if op.instruction):
            for i, tile in enumerate((*op.instruction.destinations, *op.instruction.sources)):
                if isinstance(tile, Tile):
                    memory = tile.region.name if tile.space == "GM" else (spec.owner(tile.region.partner), tile.space)
                    place = tile.address(registers), tile.shape, tile.strides, tile.item_bytes
                    users[memory][place].append(
                        ((spec.name, position), (spec.name, op.pipe), i < len(op.instruction.destinations))
                    )
    pairs = set()
    for places in users.values():
        if any(write for uses in places.values() for _, _, write in uses):
            for one, other in [*combinations(places, 2), *((place, place) for place in places)]:
                if not _bytes(*one).isdisjoint(_bytes(*other)):
                    pairs.update(
                        (a, b) for a, pipe, writes in places[one] for b, their_pipe, they_write in places[other]
                        if pipe != their_pipe and (writes or they_write)
                    )  # fmt: skip
    _bytes.cache_clear()
    return pairs


def verdict(source, pairs):
    """One of deadlock, race and ordered."""
    before, instructions = [], {}
    sets, waits = defaultdict(lambda: defaultdict(list)), defaultdict(list)
    for spec, ops in programs(source):
        latest, unlocks, position = {}, {}, 0
        for op, _ in ops:
            node = len(before)
            before.append({latest[pipe] for pipe in (op.pipe, "S") if pipe in latest})
            latest[op.pipe] = node
            if op.instruction:
                instructions[spec.name, position] = node
                position += 1
            elif op.signal and op.signal.kind == "lock":
                before[node].update(unlocks.get(op.signal.mutex, ()))
            elif op.signal and op.signal.kind == "unlock":
                unlocks[op.signal.mutex] = [node]
            elif op.kind == "wait":
                waits[spec.name, op.signal].append(node)
            elif op.kind == "set":
                sets[spec.name, op.signal][spec.name].append(node)
            elif op.kind == "send":
                for receiver in spec.routes[op.route].receivers:
                    sets[receiver, op.signal][spec.name].append(node)
    for key, nodes in waits.items():
        if not sets[key] or any(len(theirs) < len(nodes) for theirs in sets[key].values()):
            return "deadlock"
        for i, node in enumerate(nodes):
            before[node].update(theirs[i] for theirs in sets[key].values())
    ancestors = {}
    try:
        for node in TopologicalSorter(dict(enumerate(before))).static_order():
            ancestors[node] = 1 << node
            for earlier in before[node]:
                ancestors[node] |= ancestors[earlier]
    except CycleError:
        return "deadlock"
    nodes = ((instructions[a], instructions[b]) for a, b in pairs)
    return "ordered" if all(ancestors[a] >> b & 1 or ancestors[b] >> a & 1 for a, b in nodes) else "race"
