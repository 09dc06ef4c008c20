"""The import of GPT-2, against Hugging Face's own code."""

import os

import numpy as np
import pytest
from plain import assert_close

import nnprobe as nnp

ODD = {
    "n_inner": 12,
    "activation_function": "gelu",
    "layer_norm_epsilon": 0.1,
    "tie_word_embeddings": False,
    "scale_attn_weights": False,
    "scale_attn_by_inverse_layer_idx": True,
}


@pytest.mark.slow
@pytest.mark.parametrize("options", [{}, ODD])
def test_a_tiny_gpt2_gives_the_logits_of_transformers(options, tmp_path):
    torch, transformers = map(pytest.importorskip, ("torch", "transformers"))
    sizes = {"vocab_size": 11, "n_positions": 9, "n_embd": 8, "n_layer": 2, "n_head": 2}
    config = transformers.GPT2Config(**sizes, **options, bos_token_id=0, eos_token_id=0)
    torch.manual_seed(0)
    model, x = transformers.GPT2LMHeadModel(config).eval(), torch.randint(11, (3, 7))
    with torch.no_grad():
        for weights in model.parameters():
            weights.normal_(0, 0.6)
        expected = model(x).logits.numpy()
    model.save_pretrained(tmp_path)
    assert_close(nnp.Network.from_gpt2(tmp_path).logits(x.numpy()), expected, 2e-5)


def test_a_folder_without_a_gpt2_is_named(tmp_path):
    for config, message in [(None, "No such file"), ('{"model_type": "bert"}', "another kind")]:
        if config:
            (tmp_path / "config.json").write_text(config)
        with pytest.raises(nnp.NnprobeError, match=message):
            nnp.Network.from_gpt2(tmp_path)


@pytest.mark.slow
@pytest.mark.skipif("NNPROBE_TEST_GPT2" not in os.environ, reason="set NNPROBE_TEST_GPT2")
def test_gpt2_gives_the_published_logits_heads_and_patches(real_data):
    known = np.load(real_data / "gpt2-answers.npz")
    net = nnp.Network.from_gpt2(os.environ["NNPROBE_TEST_GPT2"])
    assert_close(net.logits(known["repeated"])[..., :64], known["logits"], 2e-3)
    assert_close(nnp.head_scores(net, known["repeated"]).induction, known["induction"], 1e-4)
    found = nnp.patch(
        net,
        *(np.atleast_2d(known[name]) for name in ("clean", "corrupted")),
        lambda logits: logits[0, -1, known["right"]] - logits[0, -1, known["wrong"]],
    )
    assert_close(np.array([found.clean, found.corrupted]), known["margins"], 1e-3)
    assert_close(found.restored, known["restored"], 1e-3)
