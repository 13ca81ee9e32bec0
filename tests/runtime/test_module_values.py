import io
import sys
from types import ModuleType

from keyfold.runtime import module_values, modules


def test_looking_at_a_modules_values_does_not_change_them(monkeypatch):
    monkeypatch.setitem(sys.modules, "settings", module := ModuleType("settings"))
    monkeypatch.setattr(modules, "own", lambda: ["settings"])
    module.buffer = io.StringIO("a")
    first = module_values.of_imported({})
    assert module_values.of_imported({}) == first
    module.buffer.write("b")
    assert module_values.of_imported({}) != first
