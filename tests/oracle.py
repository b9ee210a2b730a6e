"""The naive engine: an event for every op, no local clocks and no fusing. The real one must agree with it."""

from collections import defaultdict
from itertools import count

import simpy
from support import device_for, launched

from npusim.engine.memory import Transfer
from npusim.program.ops import Request
from npusim.program.signals import SCALAR


def ones(bits):
    return [place for place, bit in enumerate(reversed(bin(bits))) if bit == "1"]


class Oracle:
    def __init__(self, source):
        self.env = simpy.Environment()
        self.memory = device_for(source).memory
        self.words = defaultdict(int)
        self.polls = defaultdict(list)
        self.flags = {}
        self.unlocks = {}  # for each mutex, the pipe and the event of the latest unlock that has been issued
        self.channels = defaultdict(lambda: simpy.Store(self.env))
        self.unit_flags = defaultdict(lambda: ("M", 0, 0))  # who may use each unit, and when the other began and ended
        self.sent = defaultdict(lambda: defaultdict(int))
        self.in_flight = defaultdict(list)
        self.finish = defaultdict(int)
        self.units = defaultdict(lambda: simpy.Resource(self.env))
        numbers = count(2)
        for spec, program in launched(source).programs.items():
            inboxes = {pipe: simpy.Store(self.env) for pipe in spec.kind.pipes}
            self.env.process(self.scalar(spec, program, inboxes, next(numbers)))
            for pipe, inbox in inboxes.items():
                self.env.process(self.pipe(spec, pipe, inbox, next(numbers)))
        self.env.run()
        self.ticks = max(self.finish.values())

    def busy_ticks(self, core, pipe):
        """The length of the union of the pipe's in-flight intervals."""
        total = covered = 0
        for start, end in self.in_flight[core, pipe]:
            total += max(0, end - max(start, covered))
            covered = max(covered, end)
        return total

    def flag(self, core, signal):
        if (core, signal) not in self.flags:
            self.flags[core, signal] = simpy.Store(self.env)
            self.flags[core, signal].items = [None] * signal.initial
        return self.flags[core, signal]

    def at(self, tick, action):
        self.env.timeout(tick - self.env.now).callbacks.append(lambda event: action())

    def set_at(self, tick, core, signal):
        self.at(tick, lambda: self.flag(core, signal).put(None))

    def last_of_this_tick(self, number):
        event = simpy.Event(self.env)
        event._ok, event._value = True, None
        self.env.schedule(event, number)
        return event

    def arrive(self, route, signal, sender):
        counts = self.sent[route, signal]
        counts[sender] += 1
        if all(counts[name] for name in route.senders):
            for name in route.senders:
                counts[name] -= 1
            for name in route.receivers:
                self.flag(name, route.received_as(signal)).put(None)

    def send_at(self, tick, spec, op):
        route = spec.routes[op.route]
        self.at(tick + route.latency_ticks, lambda: self.arrive(route, op.signal, spec.name))

    def mutex_event(self, core, op):
        """The event that an unlock triggers, or that a lock waits for. None for any other op."""
        if not op.signal or op.signal.kind not in ("lock", "unlock"):
            return None
        if op.kind == "set":
            self.unlocks[core, op.signal.mutex] = op.pipe, self.env.event()
        pipe, event = self.unlocks.get((core, op.signal.mutex), (op.pipe, None))
        return self.env.timeout(0) if op.kind == "wait" and pipe == op.pipe else event

    def wait_for_units(self, core, signal):
        """Returns when the instructions that it follows end."""
        units = [(core, unit) for unit in ones(signal.units)]
        while not all(signal.waiter in self.unit_flags[unit][0] for unit in units):
            self.polls[core].append(self.env.event())
            yield self.polls[core][-1]
        _, started, ended = zip(*(self.unit_flags[unit] for unit in units), strict=True)
        yield self.env.timeout(max(0, max(started) - self.env.now))
        if signal.waiter == "M":
            self.unit_flags.update(dict.fromkeys(units, ("M", 0, 0)))
        return max(ended)

    def hand_over_units(self, core, interlock, start, complete):
        for unit in ones(interlock.signal.units):
            times = start + interlock.lag_ticks, complete + interlock.lag_ticks
            self.unit_flags[core, unit] = interlock.signal.waiter, *times
        for unit in ones(interlock.padding):
            if self.unit_flags[core, unit][0] == "FIX":
                self.unit_flags[core, unit] = "FIX or M", 0, 0
        self.store(core, 0)

    def store(self, word, value):
        self.words[word] = value
        for poll in self.polls.pop(word, ()):
            poll.succeed()

    def serve_remote(self, spec, kind, op, word, item):
        if kind == "write_word":
            self.at(self.env.now + item.latency_ticks, lambda: self.store(word, item.value))
        elif kind == "relaunch":
            yield self.env.timeout(spec.launch_ticks)
        while kind == "wait_word" and not (
            self.words[word] == item.value or (self.words[word] > item.value and item.at_least)
        ):
            self.polls[word].append(self.env.event())
            yield self.polls[word][-1]

    def scalar(self, spec, program, inboxes, number):
        reply = None
        yield self.env.timeout(spec.launch_ticks)
        while True:
            try:
                batch, reply = program.send(reply), None
            except StopIteration:
                self.finish[spec.name] = max(self.finish[spec.name], self.env.now)
                return
            if isinstance(batch, Request):
                yield self.last_of_this_tick(number)
                if batch.kind == "get":
                    reply = yield self.channels[batch.channel].get()
                elif batch.kind == "put":
                    self.channels[batch.channel].put(batch.item)
                yield from self.serve_remote(spec, *batch)
                continue
            calls = ((recording, registers, object()) for recording, registers in batch)
            for op, registers, call in ((op, *rest) for recording, *rest in calls for op in recording.ops):
                mutex = self.mutex_event(spec.name, op)
                if op.pipe == SCALAR and op.kind == "wait":
                    yield mutex or self.flag(spec.name, op.signal).get()
                own_ticks = op.cost.busy_ticks if op.pipe == SCALAR else 0
                self.in_flight[spec.name, SCALAR].append((self.env.now, self.env.now + op.issue_ticks + own_ticks))
                yield self.env.timeout(op.issue_ticks + own_ticks)
                if op.pipe != SCALAR:
                    inboxes[op.pipe].put((op, registers, call, mutex))
                elif op.kind == "send":
                    self.send_at(self.env.now, spec, op)
                elif op.kind == "set" and mutex:
                    mutex.succeed()
                elif op.kind == "set":
                    self.flag(spec.name, op.signal).put(None)

    def pipe(self, spec, name, inbox, number):
        env, core, done, turn = self.env, spec.name, 0, None
        while True:
            op, registers, call, mutex = yield inbox.get()
            if op.kind == "wait":
                yield mutex or self.flag(core, op.signal).get()
            elif op.kind == "barrier":
                yield env.timeout(max(0, done - env.now))
            elif mutex:
                self.at(max(env.now, done), mutex.succeed)
            elif op.kind == "set":
                self.set_at(max(env.now, done), core, op.signal)
            elif op.kind == "send":
                self.send_at(max(env.now, done), spec, op)
            else:
                if op.follows:
                    ended = yield from self.wait_for_units(core, op.follows.signal)
                if op.cost.unit and not turn:
                    yield self.last_of_this_tick(number)
                    yield (turn := self.units[spec.group, op.cost.unit].request())
                start = env.now
                if op.cost.gm:
                    yield self.last_of_this_tick(number)
                    free, complete, _ = self.memory.mover(spec)(Transfer(op.cost.gm), registers, start, None)
                else:
                    free = start + op.cost.busy_ticks
                    complete = free + op.cost.latency_ticks
                if op.follows:
                    later = max(free, ended)
                    free, complete = later, complete + later - free
                if op.leads:
                    self.hand_over_units(core, op.leads, start, complete)
                self.in_flight[core, name].append((start, complete))
                done = max(done, complete)
                yield env.timeout(free - start)
                upcoming = [each.cost for each, _, its_call, _ in inbox.items[:1] if its_call is call]
                if turn and not any(each.unit == op.cost.unit for each in upcoming):
                    turn.resource.release(turn)
                    turn = None
            self.finish[core] = max(self.finish[core], env.now, done)
