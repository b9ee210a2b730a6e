"""No files import each other, directly or through others. Imports for typing and inside functions count."""

from graphlib import TopologicalSorter

import grimp


def test_the_imports_have_no_cycle():
    graph = grimp.build_graph("npusim", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert len(list(TopologicalSorter(imports).static_order())) == len(imports) > 100  # a cycle raises CycleError
