"""How features that GNU ld does not have, such as overlay trees, take part in a link without `link` knowing them."""

from __future__ import annotations

from ldtool.link.layout import Layout
from ldtool.link.placement import Placer
from ldtool.link.reading import Reader


class Extension:
    def after_reading(self, inputs: Reader) -> None:
        """Every input is read. It may add files of its own, and define symbols."""

    def before_placement(self, inputs: Reader, placer: Placer) -> None:
        """Garbage is collected. It may add sections and statements, and place sections before the rules do."""

    def before_layout(self, layout: Layout) -> None:
        """Every section has its output section. Its own sections must have their sizes by the end of this."""

    def after_layout(self, layout: Layout) -> None:
        """Addresses are final. It may fill in its own sections."""
