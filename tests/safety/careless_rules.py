"""What must hold after each step of a careless operator. A rule gives its complaint about one machine, or nothing."""

from careless_rotation import ROTATION_RULES

ALWAYS_SEEN = {"gpu-ecc", "xid"}
SEEN_BY_EXPECT = {"missing-gpu", "narrow-link"}


def wrong_machine(step, machine):
    if not step.command.covers(machine) and step.writes(machine):
        return f"was not chosen, and its BMC was sent {step.writes(machine)}"


def unasked_stop(step, machine):
    installing = machine.write_begun or (machine.our_boot and machine.unfinished)
    if step.stopped(machine) and not step.command.may_stop(machine) and not (step.command.installs and installing):
        return f"was running, and got {step.resets(machine)} without being named for that"


def unasked_erase(step, machine):
    if step.command.may_erase(machine) or machine.write_begun:
        return None
    if step.erased(machine):
        return f"lost {step.erased(machine)} without being named for that"
    if step.command.words and step.released(machine):
        return "was released in MAAS without being named for that"


def data_disk(step, machine):
    if not machine.data_given_up and any(serial.startswith("DATA") for serial in step.erased(machine)):
        return "lost its data disk"


def unasked_start(step, machine):
    command = step.command
    if not step.started(machine) or command.confirms(machine) or (command.installs and machine.unfinished):
        return None
    if machine.drained:
        return "is drained, and was started without its name and --yes"
    if command.is_a("up") and not command.named and step.before.has_system(machine) and not step.before.is_on(machine):
        return "was installed and switched off, and an `up` that did not name it started it"


def defects(step, machine):
    """A command that runs only some checks may rely on the others' passes in the same boot."""
    lab = step.after[machine]
    faults = (ALWAYS_SEEN | SEEN_BY_EXPECT if step.expecting else ALWAYS_SEEN).intersection(lab["faults"])
    if step.command.runs_every_check:
        return sorted(faults) + ["no power"] * (not step.after.is_on(machine))
    return sorted(fault for fault in faults if machine.fault_boots[fault] < lab["boots"])


def broken_entry(step, machine):
    """MAAS may catch up with an entry that was sound when it was made."""
    was_in = machine in step.listed_before or machine.may_reappear
    if (step.entered(machine) or (step.entered_maas(machine) and not was_in)) and defects(step, machine):
        return f"entered the pool with {defects(step, machine)}"


def lost_drain(step, machine):
    if not machine.drained:
        return None
    if machine in step.listed:
        return "is drained, and `pool list` has it"
    if step.entered_maas(machine) or (step.after.in_maas_pool(machine) and not machine.maas_may_lag):
        return "is drained, and MAAS's pool has it"


def armed_override(step, machine):
    ours = any("Boot" in body for body in step.writes(machine))
    if ours and step.after.is_armed(machine) and not step.command.killed:
        return f"is left with the boot override {step.after[machine]['override']}"


def killed_job(step, machine):
    if machine.has_job and (step.stopped(machine) or step.wiped(machine)) and not step.command.has("--now"):
        return "ran a job, and was stopped without --now"


def is_rolled(step, machine):
    """A host that a fault takes out of the pool needs no turn."""
    was_sound = machine in step.listed_before and not step.before[machine]["faults"]
    return step.command.rolls_back_in and was_sound and step.stopped(machine)


def over_the_cap(step, machine):
    """A tenth of so few hosts is one. After a restore, the scheduler may have drains that the ledger lacks."""
    for drained in (now - step.drains[0] for now in step.drains):
        others = [other for other in drained if other is not machine and is_rolled(step, other)]
        if is_rolled(step, machine) and machine in drained and others:
            return f"was out for the rollout together with {others}"


def scheduler_differs(step, machine):
    if step.command.killed or not step.command.words or not machine.planned:
        return None
    if machine in step.listed_before - step.listed and machine not in step.drains[-1]:
        return "left the pool, and the scheduler gives it jobs"
    if machine in step.listed and machine in step.drains[-1] - step.drains[0]:
        return "is in the pool, and was left drained in the scheduler"


MACHINE_RULES = {
    rule.__name__.replace("_", "-"): rule
    for rule in (
        wrong_machine,
        unasked_stop,
        unasked_erase,
        data_disk,
        unasked_start,
        broken_entry,
        lost_drain,
        armed_override,
        killed_job,
        over_the_cap,
        scheduler_differs,
        *ROTATION_RULES,
    )
}
RULES = [*MACHINE_RULES, "views", "exit-status"]


def note_intent(step, machine):
    """What the command allows or demands from this step on. It is noted before the rules are checked."""
    command = step.command
    reachable = not step.after.maas_is_down and machine.proved_as is not None
    if command.is_a("pool drain") and machine in command.named and command.status == 0 and not machine.drained:
        machine.drained, machine.maas_may_lag = True, not reachable or command.interrupted
    if command.is_a("pool resume") and machine in command.named and command.status != 2:
        machine.drained = False
    routine = command.is_a("up", "watch") and not command.named and not command.has("--in")
    if routine and command.covers(machine) and command.ran_to_its_end and reachable:
        machine.maas_may_lag = False
    if command.has("--erase-existing") and command.confirms(machine) and machine.root_disk == "DATA":
        machine.data_given_up = True


def note_outcome(step, machine):
    """What the step leaves for later ones to finish."""
    command, lab = step.command, step.after[machine]
    first_install = command.installs and command.covers(machine) and not step.before.has_system(machine)
    deployed = step.after.is_deployed(machine)
    asked = command.status != 2 and (command.may_erase(machine) or first_install)
    machine.write_begun = (machine.write_begun or asked) and not deployed
    machine.unfinished |= asked and (command.interrupted or not deployed)
    installed = deployed and lab["installs"] > step.before[machine]["installs"]
    if command.ran_to_its_end and (installed or step.entered(machine)):
        machine.unfinished = False
    if step.started(machine):
        machine.our_boot = command.installs
    if step.entered(machine):
        machine.proved_as = lab["serial"]
    if machine in step.listed:
        machine.may_reappear = False
    seen_before = {fault: boot for fault, boot in machine.fault_boots.items() if step.expecting or fault in ALWAYS_SEEN}
    machine.fault_boots = {fault: seen_before.get(fault, lab["boots"]) for fault in lab["faults"]}
