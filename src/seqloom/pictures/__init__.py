"""Drawing: attention, search trees and comparisons. It needs the `plot` extra, which is imported only to draw."""
