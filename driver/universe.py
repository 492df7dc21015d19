"""Our dialects and those of installed plugins, for plain `xdsl-opt` to read and print."""

from xdsl.dialects import get_all_dialects
from xdsl.universe import Universe

from .registry import installed_plugins

UNIVERSE = Universe(
    all_dialects={
        name: load
        for plugin in installed_plugins()
        for name, load in plugin.dialects.items()
        if name not in get_all_dialects()
    }
)
