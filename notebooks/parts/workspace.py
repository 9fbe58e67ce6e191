"""A user's work, kept in the server's memory so that it outlives a control and a reload.

The page's address holds only a random name for it. No setting, table or code travels in a link.
"""

import secrets
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

import marimo as mo

from pbie_bayes import InputError

type Options = Sequence[str] | Mapping[str, Any]

MOST_KEPT = 16
"""The workspaces that the server keeps. The one opened longest ago goes first."""

_kept: dict[str, "Workspace"] = {}


def open_workspace(app: str) -> "Workspace":
    """The workspace that the page's address names, or a new one."""
    address = mo.query_params()
    if (name := str(address.get("work"))) not in _kept:
        address["work"] = name = secrets.token_urlsafe(9)
    _kept[name] = _kept.pop(name, Workspace())
    if len(_kept) > MOST_KEPT:
        del _kept[next(iter(_kept))]
    return _kept[name].part(app)


class Workspace(dict[Hashable, Any]):
    """Values by label. Each control made here starts from its value, and writes changes back."""

    def part(self, *name: Hashable) -> "Workspace":
        """A workspace within this one, such as that of one table."""
        return self.setdefault(name, Workspace())

    def number(
        self, label: str, default: Any, low: Any = None, high: Any = None, step: Any = None
    ) -> mo.ui.number:
        """A number field. Its arrows move by `step`, to which an entry is also rounded.

        It has no debounce, which would lose an entry to a quick change of tab.
        """
        ends = {"start": low, "stop": high, "step": step}
        return self.control(mo.ui.number, label, default, **ends, full_width=True)

    def slider(self, label: str, default: float, **ends: Any) -> mo.ui.slider:
        """A slider that shows its value."""
        return self.control(mo.ui.slider, label, default, **ends, show_value=True, full_width=True)

    def counter(self, label: str) -> mo.ui.button:
        """A button whose value is the number of times that it has been pressed."""
        return self.control(mo.ui.button, label, 0, on_click=lambda presses: presses + 1)

    def choice(
        self, label: str, options: Options, default: str | None = None, *, optional: bool = False
    ) -> mo.ui.dropdown:
        """A drop-down list. It can be left empty if it is `optional` or has no default."""
        empty = optional or default is None
        cleared = empty and self.get(label, default) is None
        value = None if cleared else self._among(label, options, default)
        style = {"label": label, "allow_select_none": empty, "full_width": True}
        return self._make(mo.ui.dropdown, label, options, value=value, **style)

    def several(
        self, label: str, options: Sequence[str], default: Sequence[str] = ()
    ) -> mo.ui.multiselect:
        """A list from which any number can be chosen."""
        value = [name for name in self.get(label, default) if name in options]
        style = {"label": label, "full_width": True}
        return self._make(mo.ui.multiselect, label, options, value=value, **style)

    def radio(self, name: str, options: Options, default: str) -> mo.ui.radio:
        """A row of buttons, of which one is down."""
        value = self._among(name, options, default)
        return self._make(mo.ui.radio, name, options, value=value, inline=True)

    def tabs(self, *names: str, default: str | None = None) -> mo.ui.tabs:
        """Tabs with no content. Each cell checks `.value`, so only the open tab is ever drawn."""
        value = self._among("tab", names, default)
        return self._make(mo.ui.tabs, "tab", dict.fromkeys(names, ""), value=value)

    def control(self, kind: Any, label: str, default: Any, **options: Any) -> Any:
        """Any other of marimo's controls, such as `mo.ui.checkbox`."""
        value = default if self.get(label) is None else self[label]
        return self._make(kind, label, value=value, label=label, **options)

    def _make(self, kind: Any, name: str, *args: Any, **options: Any) -> Any:
        listeners: list[Callable[[], None]] = []

        def changed(value: Any) -> None:
            self[name] = value
            for listener in listeners:
                listener()

        control = kind(*args, on_change=changed, **options)
        control.title, control.listeners = name, listeners
        return control

    def _among(self, name: str, options: Options, default: str | None) -> str | None:
        values = options if isinstance(options, Mapping) else {key: key for key in options}
        return next((k for k, v in values.items() if name in self and v == self[name]), default)


class Form(dict[str, Any]):
    """A workspace's controls, by name."""

    @property
    def value(self) -> dict[str, Any]:
        """The value of each control."""
        return {name: control.value for name, control in self.items()}


def live(form: Form) -> Callable[[], Form]:
    """A function that gives the form. A cell that names it runs again when any control changes.

    `mo.ui.dictionary` would do, but of the changes made while a cell is running it keeps only the
    last, and the page then shows settings that are not the ones in use.
    """
    get, announce = mo.state(form)
    for control in form.values():
        control.listeners.append(lambda: announce(form))
    return get


def entered(control: Any) -> Any:
    """A control's value, or a form's values. An empty number field is refused by its label."""
    if isinstance(control, Form):
        return {name: entered(each) for name, each in control.items()}
    if isinstance(control, mo.ui.number) and control.value is None:
        raise InputError(f"Enter a number for “{control.title}”.")
    return control.value
