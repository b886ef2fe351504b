"""Makes every sheet of the default pack."""

from .effects.catalogue import effect_sheets
from .figures.catalogue import figure_sheets
from .needs import Needs
from .packfile import write_pack
from .scenery.catalogue import scenery_sheets
from .signs import sign_sheets


def make_pack(needs: Needs) -> bytes:
    return write_pack(dict([*scenery_sheets(), *figure_sheets(needs), *effect_sheets(needs), *sign_sheets()]))
