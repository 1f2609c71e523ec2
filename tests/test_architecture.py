"""What the layers in .importlinter leave open."""

from graphlib import TopologicalSorter

import grimp


def test_no_modules_import_each_other_in_a_circle():
    """Imports inside functions, and those for type checking alone, count too."""
    graph = grimp.build_graph("rcx", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    order = list(TopologicalSorter(imports).static_order())  # or a CycleError, which names one
    assert order.index("rcx.models.series") < order.index("rcx.experiment")
