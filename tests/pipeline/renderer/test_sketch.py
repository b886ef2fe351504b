import pytest
import torch

from isoloom.engine_bridge.iso.declaration import SPEC
from isoloom.engine_bridge.iso.geometry import CELL, FLOOR_PIXELS, to_plane
from isoloom.engine_bridge.iso.picture.window import camera_corners
from isoloom.engine_bridge.iso.prefix.live import recorded_prefixes
from isoloom.pipeline.renderer.iso.consistency import EDITS
from isoloom.pipeline.renderer.iso.prefix import INPUTS
from isoloom.pipeline.renderer.iso.sketch import Extent, Sheets, Sketch


@pytest.mark.parametrize("coarseness", [1, 2])
def test_a_stamp_between_points_keeps_its_sum_and_its_centre(coarseness):
    extent, spot = Extent(16, 6, 6, coarseness), torch.tensor([[21.3, 10.75]])
    stamp = torch.zeros(1, 12 // coarseness, 2, 16 // coarseness)
    stamp[:, 1:-1, :, 1:-1] = 1
    sheets = Sheets(2, 24, 6, 2, torch.device("cpu"))
    sheets.add_between_points(stamp, extent, torch.tensor([1]), spot)
    empty, weights = sheets.totals()[1][:, 0]
    centre = [(weights.sum(axis) * (torch.arange(weights.shape[1 - axis]) + 0.5)).sum() for axis in (0, 1)]
    assert not empty.any()
    assert weights.sum() == pytest.approx(stamp[:, :, 0].sum() * coarseness**2)
    torch.testing.assert_close(torch.stack(centre) / weights.sum(), spot[0])


def test_a_stamp_over_the_edge_does_not_wrap_round():
    sheets = Sheets(2, 8, 4, 2, torch.device("cpu"))
    sheets.add_between_points(torch.ones(1, 4, 2, 8), Extent(8, 2, 2), torch.tensor([0]), torch.tensor([[32.0, 8.0]]))
    assert sheets.totals()[1].sum() == sheets.totals()[1][0, 0, 6:, 28:].sum() == 8


@torch.no_grad()
def test_a_props_stamp_lands_where_the_camera_sees_its_cell_at_both_ticks(match):
    sketch, tick = Sketch(SPEC.vocabulary, 3), 24
    sketch.props.tables[0].weight.view(-1, 28, 4, 24)[:, 21:23, :, 11:13] = 1  # A bright, heavy dot at its foot.
    sketch.entities.prior.fill_(-20)
    sketch.effects.prior.fill_(-20)
    player, edited = next((p, edited) for p in match.players if (edited := EDITS["remove_wall"](match, p, tick)))
    prefixes = [recorded_prefixes(record, [player], tick) for record in (match, edited)]
    with_prop, without = (sketch({name: torch.from_numpy(each[name][:, 0]) for name in INPUTS})[0] for each in prefixes)
    map_id = int(match.at("world", tick)["map_id"][0])
    cells = match.maps[map_id].cells
    (y,), (x,) = (cells["prop"] != edited.maps[map_id].cells["prop"]).nonzero()
    across, down = to_plane(x * CELL + CELL // 2, y * CELL + CELL // 2)
    for frame, (left, top) in enumerate(zip(*camera_corners(match, player, [tick, tick + 1]), strict=True)):
        row, column = divmod(int((with_prop - without)[frame, ..., 0].argmax()), 160)
        wanted = (across - left, down - int(cells["floor"][y, x]) * FLOOR_PIXELS - top)
        assert (4 * column + 2, 4 * row + 2) == pytest.approx(wanted, abs=4)
