"""Gaudi's fused kernels, written in PyTorch. docs/gaudi.md says what each one assumes."""

import torch
from torch.nn import functional


def rms_norm(hidden, weight, epsilon):
    return weight * hidden * torch.rsqrt(hidden.square().mean(-1, keepdim=True) + epsilon)


def rotary_embedding(hidden, cos, sin, position_ids, offset, mode):
    """Each coordinate turns with a partner: half a head away if blockwise, or else next to it."""
    if position_ids is not None or offset:
        raise NotImplementedError("the stand-in takes cos and sin for the tokens' own positions")
    shape, axis = ((2, -1), -2) if mode == "blockwise" else ((-1, 2), -1)
    real, imaginary = hidden.unflatten(-1, shape).unbind(axis)
    return hidden * cos + torch.stack([-imaginary, real], axis).flatten(-2) * sin


def fused_attention(query, key, value, bias, dropout, causal, scale, *options):
    """Tensors are [batch, heads, tokens, head size]. The last query belongs to the last key."""
    *_, (window, _), sinks = options
    queries, keys = query.size(2), key.size(2)
    visible = torch.ones(queries, keys, dtype=torch.bool)
    if causal:
        visible = visible.tril(keys - queries)
    if window >= 0:
        visible = visible.triu(keys - queries - window + 1)
    mask = torch.where(visible, 0.0 if bias is None else bias, -torch.inf).to(query.dtype)
    if sinks is not None:
        # A sink is one more key, with a fixed score and a value of zero.
        key, value = (functional.pad(tensor, (0, 0, 0, 1)) for tensor in (key, value))
        mask = functional.pad(mask.expand(*query.shape[:3], keys), (0, 1))
        mask[..., -1] = sinks.view(-1, 1)
    return functional.scaled_dot_product_attention(
        query, key, value, mask, scale=scale, enable_gqa=True
    )


class MixtureOfExperts:
    """torch.ops.hpu.mixture_of_experts, and its overload for gpt-oss."""

    def __call__(self, activation, **arguments):
        def activate(projected):
            width = projected.size(-1) // 2
            return getattr(functional, activation)(projected[:, :width]) * projected[:, width:]

        return _run_experts(activate, **arguments)

    def bias_fused_weights(self, **arguments):
        def activate(projected):
            gate, linear = projected.clamp(max=7).unflatten(-1, (-1, 2)).unbind(-1)
            return functional.silu(1.702 * gate) / 1.702 * (linear.clamp(min=-7) + 1)

        return _run_experts(activate, **arguments)


def _run_experts(activate, hidden_states, expert_routing_table, router_weights, **layer):
    output = torch.zeros_like(hidden_states)

    def project(name, expert, inputs):
        biases = layer.get(f"{name}_bias")
        return functional.linear(inputs, layer[name][expert], biases[expert] if biases else None)

    for expert in range(len(layer["w12"])):
        rows, ranks = torch.where(expert_routing_table == layer["experts_min"] + expert)
        result = project("w3", expert, activate(project("w12", expert, hidden_states[rows])))
        output[rows] += router_weights[rows, ranks].unsqueeze(1) * result
    return output
