"""`init=ready`: teaching a ready model a lab's own joints, room and movements."""
