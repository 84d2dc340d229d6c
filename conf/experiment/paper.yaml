# @package _global_
# Every value that Tekin et al. publish.
defaults:
  - override /recipe: paper
