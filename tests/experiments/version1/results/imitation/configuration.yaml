default_settings: null
behaviors:
  Game:
    trainer_type: ppo
    hyperparameters:
      batch_size: 32
      buffer_size: 60
      learning_rate: 0.0003
      beta: 0.005
      epsilon: 0.2
      lambd: 0.95
      num_epoch: 1
      learning_rate_schedule: linear
      beta_schedule: linear
      epsilon_schedule: linear
      shared_critic: false
    network_settings:
      normalize: true
      hidden_units: 4
      num_layers: 1
      vis_encode_type: simple
      memory:
        sequence_length: 4
        memory_size: 4
      goal_conditioning_type: hyper
      deterministic: false
    reward_signals:
      extrinsic:
        gamma: 0.9
        strength: 1.0
        network_settings:
          normalize: false
          hidden_units: 128
          num_layers: 2
          vis_encode_type: simple
          memory: null
          goal_conditioning_type: hyper
          deterministic: false
      gail:
        gamma: 0.99
        strength: 0.5
        network_settings:
          normalize: false
          hidden_units: 2
          num_layers: 1
          vis_encode_type: simple
          memory: null
          goal_conditioning_type: hyper
          deterministic: false
        learning_rate: 0.0003
        encoding_size: null
        use_actions: true
        use_vail: false
        demo_path: scripted.demo
      curiosity:
        gamma: 0.99
        strength: 0.2
        network_settings:
          normalize: false
          hidden_units: 2
          num_layers: 1
          vis_encode_type: simple
          memory: null
          goal_conditioning_type: hyper
          deterministic: false
        learning_rate: 0.0003
        encoding_size: null
      rnd:
        gamma: 0.99
        strength: 0.1
        network_settings:
          normalize: false
          hidden_units: 2
          num_layers: 1
          vis_encode_type: simple
          memory: null
          goal_conditioning_type: hyper
          deterministic: false
        learning_rate: 0.0001
        encoding_size: null
    behavioral_cloning:
      demo_path: scripted.demo
      steps: 1000
      strength: 0.5
      samples_per_update: 0
      num_epoch: null
      batch_size: null
    self_play: null
    max_steps: 300
    time_horizon: 8
    summary_freq: 60
    keep_checkpoints: 1
    even_checkpoints: false
    checkpoint_interval: 500000
    init_path: null
    threaded: false
env_settings:
  env_path: build/Game.x86_64
  env_args: null
  base_port: 5005
  num_envs: 1
  num_areas: 1
  timeout_wait: 60
  seed: 1
  max_lifetime_restarts: 10
  restarts_rate_limit_n: 1
  restarts_rate_limit_period_s: 60
engine_settings:
  width: 84
  height: 84
  quality_level: 5
  time_scale: 20.0
  target_frame_rate: -1
  capture_frame_rate: 60
  no_graphics: true
  no_graphics_monitor: false
environment_parameters:
  level:
    curriculum:
    - name: easy
      value:
        sampler_type: constant
        sampler_parameters:
          seed: -1
          value: 1.0
      completion_criteria:
        behavior: Game
        measure: progress
        min_lesson_length: 0
        signal_smoothing: true
        threshold: 0.6
        require_reset: false
    - name: hard
      value:
        sampler_type: constant
        sampler_parameters:
          seed: -1
          value: 5.0
      completion_criteria:
        behavior: Game
        measure: progress
        min_lesson_length: 1000
        signal_smoothing: true
        threshold: 0.99
        require_reset: false
    - name: last
      value:
        sampler_type: constant
        sampler_parameters:
          seed: -1
          value: 9.0
      completion_criteria: null
checkpoint_settings:
  run_id: imitation
  initialize_from: null
  load_model: false
  resume: false
  force: false
  train_model: false
  inference: false
  results_dir: results
torch_settings:
  device: null
debug: false
