"""How large each part is."""

from typing import NamedTuple


class Size(NamedTuple):
    """Widths and depths. The numbers of entities, selections and cells come from the game.

    Attributes:
        entity: Of an entity's embedding in the transformer.
        key: Of an entity's key in the pointer networks.
        scatter: The channels that entities add to the map.
        channels: After each halving of the map.
        map_blocks: ResBlocks on the smallest map, in the encoder and in the target point's head.
        scalar: Of each scalar input's embedding.
        hidden: Of dense layers.
        blocks: Dense ResBlocks before the action type and before each value.
        embedding: Of the autoregressive embedding.
    """

    entity: int
    transformer_layers: int
    attention_heads: int
    feed_forward: int
    key: int
    scatter: int
    channels: tuple[int, ...]
    map_blocks: int
    scalar: int
    lstm: int
    lstm_layers: int
    hidden: int
    blocks: int
    embedding: int


SIZES = {
    "alphastar_small": Size(
        entity=16,
        transformer_layers=1,
        attention_heads=1,
        feed_forward=16,
        key=16,
        scatter=4,
        channels=(8,),
        map_blocks=1,
        scalar=16,
        lstm=64,
        lstm_layers=2,
        hidden=64,
        blocks=1,
        embedding=64,
    ),
    "alphastar_medium": Size(
        entity=32,
        transformer_layers=1,
        attention_heads=1,
        feed_forward=32,
        key=16,
        scatter=5,
        channels=(16,),
        map_blocks=1,
        scalar=16,
        lstm=64,
        lstm_layers=1,
        hidden=128,
        blocks=1,
        embedding=128,
    ),
    "alphastar_paper": Size(
        entity=256,
        transformer_layers=3,
        attention_heads=2,
        feed_forward=1024,
        key=32,
        scatter=32,
        channels=(64, 128, 128),
        map_blocks=4,
        scalar=64,
        lstm=384,
        lstm_layers=3,
        hidden=256,
        blocks=16,
        embedding=1024,
    ),
}
