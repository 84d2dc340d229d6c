# @package _global_
# The defaults, which validation chose. recipe=paper puts the published values over them.
