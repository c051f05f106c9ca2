"""Scientific arrays: their reader, and the datasets that come in them."""

from ungrid.hookspecs import Entry, hookimpl


@hookimpl
def ungrid_readers() -> list[Entry]:
    return [Entry("xarray", "ungrid.io.labelled:read_labelled", "xarray objects, NetCDF and Zarr")]


@hookimpl
def ungrid_datasets() -> list[Entry]:
    return [
        Entry(
            "mast",
            "ungrid.datasets.native:MAST",
            "Tokamak shots, from your copy. Run on a real extract; Zarr only on generated stores",
        ),
        Entry(
            "tc-primed",
            "ungrid.datasets.native:TC_PRIMED",
            "Tropical cyclones, from your copy. Run only on generated files",
        ),
    ]
