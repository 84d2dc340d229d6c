# @package _global_
# Our most accurate setting. For people, each job takes init=ready in its place, unless the command sets a part.
defaults:
  - encoder
