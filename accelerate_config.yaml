# One process, on the GPU if there is one. For several GPUs add: --multi_gpu --num_processes N
compute_environment: LOCAL_MACHINE
distributed_type: "NO"
num_machines: 1
num_processes: 1
mixed_precision: "no"  # Trainer's --bf16 decides; it is on by default where the GPU has it
dynamo_config:
  dynamo_backend: "NO"
