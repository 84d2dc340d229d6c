"""Labels held against where the ready model sees people: swapped sides, wrong axes and wrong clocks."""
