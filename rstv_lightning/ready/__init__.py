"""The pretrained networks that find and pose people in any video; `docs/ready.md` is their model card."""
