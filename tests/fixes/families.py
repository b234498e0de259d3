"""The model families that the tests run, besides Llama. `having` gives one other settings."""

from tiny_model import Family


def _family(architecture, module, **settings):
    return Family(architecture, f"vllm.model_executor.models.{module}:{architecture}", settings)


QWEN3 = _family("Qwen3ForCausalLM", "qwen3", head_dim=32, num_key_value_heads=1)
BERT = Family(
    "BertModel",
    "vllm.model_executor.models.bert:BertEmbeddingModel",
    {"pad_token_id": 0},
    pooled_position=0,
)
PHI3 = _family("Phi3ForCausalLM", "phi3")

# Sliding windows: in every layer of Mistral, and in every other layer of Gemma and gpt-oss.
MISTRAL = _family("MistralForCausalLM", "mistral", head_dim=32, sliding_window=32)
_GEMMA = {
    "head_dim": 32,
    "layer_types": ["sliding_attention", "full_attention"],
    "query_pre_attn_scalar": 32,
    "sliding_window": 32,
    "tie_word_embeddings": True,
}
GEMMA2 = _family("Gemma2ForCausalLM", "gemma2", **_GEMMA)
GEMMA3 = _family("Gemma3ForCausalLM", "gemma3", **_GEMMA)

# Experts. Each token goes to two of four.
_EXPERTS = {"num_experts_per_tok": 2, "moe_intermediate_size": 32}
QWEN2_MOE = _family(
    "Qwen2MoeForCausalLM",
    "qwen2_moe",
    **_EXPERTS,
    norm_topk_prob=False,
    num_experts=4,
    shared_expert_intermediate_size=32,
)
GPT_OSS = _family(
    "GptOssForCausalLM",
    "gpt_oss",
    head_dim=32,
    hidden_size=128,
    initializer_range=0.06,
    max_position_embeddings=131072,  # which its rotary scaling assumes
    num_experts_per_tok=2,
    num_local_experts=4,
    sliding_window=32,
)
# Latent attention (MLA), in dense layers: grouped routing does not run on v0.30.0's base.
DEEPSEEK = _family(
    "DeepseekV3ForCausalLM",
    "deepseek_v2",
    first_k_dense_replace=2,
    kv_lora_rank=512,
    q_lora_rank=32,
    qk_nope_head_dim=32,
    qk_rope_head_dim=64,
    v_head_dim=32,
)

# Hybrids, with one recurrent layer and one of attention.
QWEN3_NEXT = _family(
    "Qwen3NextForCausalLM",
    "qwen3_next",
    **_EXPERTS,
    head_dim=32,
    layer_types=["linear_attention", "full_attention"],
    linear_key_head_dim=64,
    linear_num_key_heads=2,
    linear_num_value_heads=8,
    linear_value_head_dim=64,
    num_experts=4,
    shared_expert_intermediate_size=32,
)
GRANITE4 = _family(
    "GraniteMoeHybridForCausalLM",
    "granitemoehybrid",
    attention_multiplier=0.2,
    layer_types=["mamba", "attention"],
    mamba_d_head=32,
    mamba_d_state=16,
    mamba_n_heads=4,
    num_experts_per_tok=0,
    num_local_experts=0,
    position_embedding_type="nope",
    shared_intermediate_size=64,
)
