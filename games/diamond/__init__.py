"""`obtain_diamond`: MineRL's task on Craftax-Classic, its bot, and Crafter's human play."""
