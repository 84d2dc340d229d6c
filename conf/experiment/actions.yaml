# @package _global_
# The Human3.6M table: one model for each action, feature and regressor. It also runs on data=folder.
defaults:
  - override /recipe: paper
  - override /data: h36m

trim: 12  # half the window of 24, for 2D HOG too
validation:
  hold_out: takes  # the paper trains on every training subject

hydra:
  mode: MULTIRUN
  sweep:
    dir: ${hydra.run.dir}
  sweeper:
    params:
      data.actions: Directions,Discussion,Eating,Greeting,Phoning,Posing,Purchases,Sitting,SittingDown,Smoking,Photo,Waiting,Walking,WalkDog,WalkTogether
      features: hog2d,hog3d
      regressor: krr,kde,dn

published:
  title: MPJPE in mm by action. The paper's figures are for Human3.6M.
  by: per_action
  columns:
    - settings: {features: hog2d, regressor: krr}
      figures: {Directions: 140.0, Discussion: 189.4, Eating: 157.2, Greeting: 167.7, Phoning: 173.7,
                Posing: 159.3, Purchases: 214.8, Sitting: 193.8, SittingDown: 279.1, Smoking: 169.6,
                Photo: 211.3, Waiting: 174.3, Walking: 108.4, WalkDog: 192.3, WalkTogether: 139.8}
    - settings: {features: hog2d, regressor: kde}
      figures: {Directions: 132.7, Discussion: 183.6, Eating: 132.4, Greeting: 164.4, Phoning: 162.1,
                Posing: 150.6, Purchases: 171.3, Sitting: 151.6, SittingDown: 243.0, Smoking: 162.1,
                Photo: 205.9, Waiting: 170.7, Walking: 96.6, WalkDog: 177.1, WalkTogether: 127.9}
    - settings: {features: hog3d, regressor: krr}
      figures: {Directions: 119.7, Discussion: 159.8, Eating: 113.4, Greeting: 144.2, Phoning: 145.6,
                Posing: 136.4, Purchases: 166.0, Sitting: 178.9, SittingDown: 247.2, Smoking: 140.5,
                Photo: 192.8, Waiting: 156.8, Walking: 71.0, WalkDog: 152.0, WalkTogether: 91.5}
    - settings: {features: hog3d, regressor: kde}
      figures: {Directions: 103.3, Discussion: 158.8, Eating: 89.2, Greeting: 127.1, Phoning: 119.4, Posing: 115.1,
                Purchases: 108.1, Sitting: 136.8, SittingDown: 206.4, Smoking: 119.6, Photo: 186.0,
                Waiting: 146.9, Walking: 66.4, WalkDog: 128.3, WalkTogether: 78.0}
    - settings: {features: hog3d, regressor: dn}
      figures: {Directions: 102.4, Discussion: 147.7, Eating: 88.8, Greeting: 125.3, Phoning: 118.0, Posing: 112.4,
                Purchases: 129.2, Sitting: 138.9, SittingDown: 224.9, Smoking: 118.4, Photo: 182.7,
                Waiting: 138.8, Walking: 55.1, WalkDog: 126.3, WalkTogether: 65.8}
