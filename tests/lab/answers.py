"""For each step of the lab: natural mistakes, and a right answer unlike ours."""

from textwrap import dedent

# Each mistake replaces one piece of the step's finished code by another.
MISTAKES = {
    1: [
        (" and kind == open_type", " and open_type is not None"),
        ('"O", "E", "S")', '"O",)'),
    ],
    2: [
        ("range(first + 1, last + 1)", "range(first + 1, last)"),
        ("ends.get(start))", "ends.get(start) or None)"),
    ],
    3: [
        ("2 * self.correct", "self.correct"),
        (".reshape(-1, 3)", ""),
        ("max(self.found + self.gold, 1)", "(self.found + self.gold)"),
    ],
    4: [
        ("self.hide_padding(matches, chars).amax", "matches.amax"),
        ("torch.tanh(self.hide", "(self.hide"),
        (": conv.in_features]", "-conv.in_features :]"),
    ],
    5: [
        ("(r * h) @ self.R_h", "r * (h @ self.R_h)"),
        ("z * h + (1 - z) * n", "z * n + (1 - z) * h"),
        ("z, r = ", "r, z = "),
    ],
    6: [
        ("lengths[:, None] - 1 - torch", "0 * lengths[:, None] - 1 - torch"),
        ("pick(backward, reverse)", "backward"),
    ],
    7: [(">= starts[", "> starts["), (" & self.mask[:, None]", "")],
    8: [
        ("F.pad(h, (0, 0, 0, 1))", "F.pad(h, (0, 0, 1, 0))"),
        ("torch.tanh(pairs) @ self.v", "torch.tanh(pairs @ self.v)"),
    ],
    9: [
        ("(0, 1), value=True", "(0, 1), value=False"),
        ("~allowed, -torch.inf", "~allowed, 0"),
        ("-torch.inf).log_softmax", "-torch.inf).softmax"),
    ],
    10: [
        ("layer(d[None], first)", "layer(d[None], 0 * first)"),
        ("self.dropout(layer(d[None]", "(layer(d[None]"),
        ("pick(self.decoder_input(x, h), starts)", "x[:, : starts.size(1)]"),
    ],
    11: [
        ('reduction="sum") / len(h)', 'reduction="mean")'),
        ("ends, ignore_index=-1", "ends % log_p.size(-1)"),
    ],
    12: [
        ("                start = end\n", ""),
        ("d = states[i] = layer", "d = layer"),
        ("log_p.max().exp()", "log_p.max()"),
        ("            start += 1\n", ""),
    ],
    13: [
        ("F.pad(mask, (0, 1), value=True)", "F.pad(mask, (0, 1))"),
        (" + torch.where(allowed, 0, -torch.inf)", ""),
        ("torch.tanh(self.P(h))", "self.P(h)"),
    ],
    14: [
        ("(-source), -F.logsigmoid(target)", "(source), -F.logsigmoid(-target)"),
        ("F.logsigmoid(-source)", "(1 - source.sigmoid()).log()"),
    ],
    15: [("-ctx.weight * gradient", "-gradient"), ("return h.view_as(h)", "return -h")],
    16: [
        ("tag_loss + judge(", "tag_loss - judge("),
        ("tag_loss + judge(", "tag_loss + weight * judge("),
        ("reverse_gradient(h, weight)", "h"),
    ],
}

OTHER_ANSWERS = {
    "tags_to_spans": """
        parsed = [("O", ""), *map(parse_tag, tags), ("O", "")]
        joined = [
            a not in ("O", "E", "S") and b in ("I", "E", "") and x == y
            for (a, x), (b, y) in zip(parsed, parsed[1:])
        ]
        named = [i for i, (role, _) in enumerate(parsed[1:-1]) if role != "O"]
        firsts = [i for i in named if not joined[i]]
        return list(zip(firsts, [i for i in named if not joined[i + 1]]))
    """,
    "teacher_steps": """
        ends, steps, word = dict(sentence.spans), [], 0
        while word < len(sentence.tokens):
            steps.append((word, ends.get(word)))
            word = ends.get(word, word) + 1
        return steps
    """,
    "count": """
        counts = np.zeros((len(gold), 3), int)
        for row, sentence, mentions in zip(counts, gold, predicted):
            found = {tuple(m[:2]) for m in mentions}
            right = sum(span in found for span in sentence.spans)
            row += right, len(found), len(sentence.spans)
        return counts
    """,
    "Score.f1": """
        P, R = self.precision, self.recall
        return 2 * P * R / (P + R) if self.correct else 0
    """,
    "CharCNN.forward": """
        best = []
        for width, linear in zip(self.windows, self.convolutions):
            E = F.pad(chars, (0, width - 1), value=PAD)
            filters = linear.weight.view(len(linear.weight), width, -1).mT
            matches = F.conv1d(self.embed(E).mT, filters, linear.bias).tanh()
            best.append(matches.masked_fill(chars[:, None] == PAD, -1).max(-1).values)
        return torch.cat(best, 1)
    """,
    "GRU.step": """
        H = h.size(-1)
        z = (Ux_zr[..., :H] + torch.bmm(h, self.R_zr[..., :H])).sigmoid()
        r = (Ux_zr[..., H:] + torch.bmm(h, self.R_zr[..., H:])).sigmoid()
        return torch.lerp((Ux_h + torch.bmm(h * r, self.R_h)).tanh(), h, z)
    """,
    "BiGRU.forward": """
        rows = []
        for words, length in zip(x, lengths.tolist()):
            both = torch.stack([words[:length], words[:length].flip(0)])[:, None]
            forward, backward = self.gru(both, torch.zeros(2, 1, self.H))[:, 0]
            rows.append(torch.cat([forward, backward.flip(0)], 1))
        return nn.utils.rnn.pad_sequence(rows, batch_first=True)
    """,
    "Batch.ends": """
        j = self.positions.view(1, 1, -1)
        return ~((j < starts.unsqueeze(2)) | (j >= self.lengths.view(-1, 1, 1)))
    """,
    "Pointer.keys": """
        return torch.cat([self.G1(h), torch.zeros_like(h[:, :1])], 1)
    """,
    "Pointer.score_ends": """
        pairs = G2d.unsqueeze(2) + G1h.unsqueeze(1)
        return (pairs.tanh() * self.v).sum(-1)
    """,
    "Pointer.normalise": """
        u = torch.cat([torch.where(allowed, u[..., :-1], -1e9), u[..., -1:]], -1)
        return u - u.logsumexp(-1, keepdim=True)
    """,
    "BdryBot.point": """
        d = self.decoder_input(x, h)[torch.arange(len(x))[:, None], starts][None]
        for layer in self.decoder:
            d = layer(d, self.first_state(h, batch.lengths))
            d = F.dropout(d, self.config.dropout, self.training)
        return self.pointer(self.pointer.keys(h), d[0], batch.ends(starts))
    """,
    "BdryBot.tag_loss": """
        starts, ends = teacher_tensors(batch)
        log_p = self.point(batch, x, h, starts).gather(2, ends.clamp(min=0)[..., None])
        return -log_p[ends >= 0].sum() / len(batch.sentences)
    """,
    "BdryBot.walk": """
        batch = self.inputs.batch([sentence])
        x, h = self.encode(batch)
        N, starts = len(sentence.tokens), [0]
        while starts[-1] < N:
            p, end = self.point(batch, x, h, torch.tensor([starts]))[0, -1].exp().max(0)
            if end != N:
                yield starts[-1], end.item(), p.item()
            starts.append(1 + (starts[-1] if end == N else end.item()))
    """,
    "Discriminator.forward": """
        e = self.P(h).tanh().exp() * mask[..., None]
        c = (e * h).sum(1) / (e.sum(1) + self.P.bias.tanh().exp())
        return self.mlp(c)[:, 0]
    """,
    "domain_loss_terms": """
        return F.softplus(source), F.softplus(-target)
    """,
    "ReverseGradient.forward": """
        ctx.factor = -weight
        return h.clone()
    """,
    "ReverseGradient.backward": """
        return gradient * ctx.factor, None
    """,
    "objective": """
        h_target = ReverseGradient.apply(model.encode(target)[1], weight)
        h_source = ReverseGradient.apply(model.encode(source)[1], weight)
        return judge(source, h_source, target, h_target) + model.loss(source)
    """,
}
OTHER_ANSWERS = {name: dedent(body).strip() for name, body in OTHER_ANSWERS.items()}
