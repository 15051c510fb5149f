"""The edge refiner as a torch module, with its loss and its ONNX export."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from saliency_cli.config.schema import TrainRefiner
from saliency_cli.training.onnx_files import encode_model, export_module
from saliency_cli.training.refiner.patches import create_synthetic_patch, crop_real_patch
from saliency_cli.training.refiner.primitives import PatchRng
from saliency_cli.training.refiner.samples import load_sample
from saliency_cli.training.trainer import DEVICE

_CELL_SIZE = 4
"""The guided filters are solved once for each square of this many half-resolution pixels."""
_WINDOW_SIZES = (3, 9)
"""Of the two guided filters, in cells."""
_RIDGE_PENALTY = 1e-4
_CASCADED_FRACTION = 1 / 3
"""These patches are refined at half size first, like every pyramid level but the coarsest."""
_CASCADED_COARSENESS = 1.8
_CONFIRMED_WEIGHT = 2
np.finfo(float)  # NumPy warns if it first computes this while the trainer flushes denormals.


class _GuidedFilterFit(NamedTuple):
    """The regression of the coarse alpha on color in each cell. Each field is (B, C, h, w)."""

    mean: Tensor
    """Of red, green, blue and the coarse alpha."""
    slope: Tensor
    r_squared: Tensor
    color_std: Tensor


def _fit_guided_filter(moments: Tensor, window_size: int) -> _GuidedFilterFit:
    """Regress alpha on color. `moments` holds the means of R, G, B, alpha and their 10 products."""
    for kernel in ((window_size, 1), (1, window_size)):
        padding = (kernel[0] // 2, kernel[1] // 2)
        moments = F.avg_pool2d(moments, kernel, 1, padding, count_include_pad=False)
    mean = moments[:, :4]
    covariances = moments[:, 4:] - _multiply_channel_pairs(mean)
    rr, rg, rb, ra, gg, gb, ga, bb, ba, aa = (covariances[:, i : i + 1] for i in range(10))
    rr, gg, bb = rr + _RIDGE_PENALTY, gg + _RIDGE_PENALTY, bb + _RIDGE_PENALTY
    # Gaussian elimination, with multipliers l. Cramer's rule would lose precision on gray images.
    l_gr, l_br = rg / rr, rb / rr
    gg_reduced, gb_reduced, ga_reduced = gg - l_gr * rg, gb - l_gr * rb, ga - l_gr * ra
    l_bg = gb_reduced / gg_reduced
    b = (ba - l_br * ra - l_bg * ga_reduced) / (bb - l_br * rb - l_bg * gb_reduced)
    g = ga_reduced / gg_reduced - l_bg * b
    r = ra / rr - l_gr * g - l_br * b
    r_squared = ((r * ra + g * ga + b * ba) / (aa + 1e-3)).clamp(0, 1)
    # Undo most of the shrinkage toward the mean, so that predictions reach about 0 and 1.
    slope = torch.cat([r, g, b], 1) / (r_squared + 0.15)
    return _GuidedFilterFit(mean, slope, r_squared, (rr + gg + bb).sqrt())


def _multiply_channel_pairs(values: Tensor) -> Tensor:
    return torch.cat([values[:, i : i + 1] * values[:, i:] for i in range(4)], 1)


def _split_rgb(values: Tensor) -> tuple[Tensor, Tensor]:
    """Return the first three channels and the rest. `Tensor.split` exports as slower nodes."""
    return values[:, :3], values[:, 3:]


def _create_downsampling_kernels() -> Tensor:
    """Return kernels from a 2x2 block to its mean RGB, and its four zero-mean gray values."""
    residuals = (torch.eye(4) - 0.25).view(4, 1, 2, 2).expand(4, 3, 2, 2) / 3
    return torch.cat([torch.eye(3).view(3, 3, 1, 1).expand(3, 3, 2, 2) / 4, residuals])


def _compute_dot_product(first: Tensor, second: Tensor) -> Tensor:
    return (first * second).sum(1, keepdim=True)


def _upsample_bilinear(values: Tensor, factor: int = 2) -> Tensor:
    return F.interpolate(values, scale_factor=factor, mode="bilinear")


def _create_conv_relu(in_channels: int, out_channels: int, stride: int = 1) -> nn.Sequential:
    convolution = nn.Conv2d(in_channels, out_channels, 3, stride, 1)
    nn.init.kaiming_normal_(convolution.weight, nonlinearity="linear")
    return nn.Sequential(convolution, nn.ReLU(inplace=True))


class _Residual(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.layer = _create_conv_relu(channels, channels)

    def forward(self, features: Tensor) -> Tensor:
        return torch.add(features, self.layer(features))


class RefinerNet(nn.Module):
    """The number in a layer's name is its stride, in pixels of the image."""

    unpacking: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("unpacking", _create_downsampling_kernels(), persistent=False)
        self.down2 = _create_conv_relu(12, 16)
        self.down4 = nn.Sequential(_create_conv_relu(16, 32, 2), _Residual(32))
        self.down8, self.statistics = _create_conv_relu(32, 48, 2), nn.Conv2d(12, 48, 1)
        self.mix8 = _Residual(48)
        self.down16 = nn.Sequential(
            _create_conv_relu(48, 64, 2), *(_Residual(64) for _ in range(3)), nn.Conv2d(64, 48, 1)
        )
        self.up8 = nn.Sequential(_Residual(48), nn.Conv2d(48, 32, 1))
        self.up4 = nn.Sequential(_Residual(32), nn.Conv2d(32, 16, 1))
        self.up2, self.head = _Residual(16), nn.Conv2d(16, 8, 1)
        for weights in self.head.parameters():  # The untrained network returns the coarse alpha.
            nn.init.zeros_(weights)

    def forward(self, image: Tensor, coarse_alpha: Tensor) -> Tensor:
        """Return the coefficients a and b of the linear model, as (B, 4, H/2, W/2).

        Args:
            image: (B, 3, H, W) in [0, 1]. H and W are multiples of 16.
            coarse_alpha: (B, 1, H/2, W/2) in [0, 1].
        """
        color, residuals = _split_rgb(F.conv2d(image, self.unpacking, stride=2).contiguous())
        rgba = torch.cat([color, coarse_alpha], 1) - 0.5  # Centering keeps the products precise.
        moments = F.avg_pool2d(torch.cat([rgba, _multiply_channel_pairs(rgba)], 1), _CELL_SIZE)
        fits = [_fit_guided_filter(moments, window_size) for window_size in _WINDOW_SIZES]
        slopes, filtered_alphas = [], []
        for fit in fits:
            offset = fit.mean[:, 3:] - _compute_dot_product(fit.slope, fit.mean[:, :3])
            slope, offset = _split_rgb(
                _upsample_bilinear(torch.cat([fit.slope, offset], 1), _CELL_SIZE)
            )
            slopes.append(slope)
            filtered_alphas.append(
                (_compute_dot_product(slope, rgba[:, :3]) + offset).clamp(-1.5, 1.5)
            )
        normalization = torch.cat([fits[0].mean[:, :3], 1 / (fits[0].color_std + 0.04)], 1)
        mean, gain = _split_rgb(_upsample_bilinear(normalization, _CELL_SIZE))
        gray = rgba[:, :3].sum(1, keepdim=True) / 3
        details = [2 * gain * (rgba[:, :3] - mean), 4 * gain * residuals, 0.1 * gain]
        intensities = 2 * torch.cat([gray, rgba[:, 3:], *filtered_alphas], 1)
        statistics = [term for fit in fits for term in (2 * fit.mean, fit.r_squared, fit.color_std)]

        skip2 = self.down2(torch.cat([*details, intensities], 1))
        skip4 = self.down4(skip2)
        skip8 = self.mix8(self.down8(skip4) + self.statistics(torch.cat(statistics, 1)))
        features = self.up8(_upsample_bilinear(self.down16(skip8)) + skip8)
        features = self.up4(_upsample_bilinear(features) + skip4)
        outputs = self.head(self.up2(_upsample_bilinear(features) + skip2)).contiguous()

        # Four outputs correct the slope and alpha directly. The rest weight the guided filters.
        slope, alpha = gain * outputs[:, :3], coarse_alpha + outputs[:, 3:4]
        for index, filtered_alpha in enumerate(filtered_alphas):
            slope = slope + outputs[:, 4 + index : 5 + index] * slopes[index]
            alpha = alpha + outputs[:, 6 + index : 7 + index] * (filtered_alpha - rgba[:, 3:])
        return torch.cat([slope, alpha - _compute_dot_product(slope, color)], 1)

    def predict_alpha(self, image: Tensor, coarse_alpha: Tensor) -> Tensor:
        """Apply the linear model of `forward` to `image`. Return unclipped alpha, (B, 1, H, W)."""
        slope, offset = _split_rgb(_upsample_bilinear(self(image, coarse_alpha)))
        return _compute_dot_product(slope, image) + offset


def encode_refiner(net: RefinerNet, metadata: Mapping[str, Any]) -> bytes:
    """Return an ONNX file that takes one image whose width and height are multiples of 16."""
    dynamic_axes = dict.fromkeys((2, 3), torch.export.Dim.AUTO)
    inputs = {"image": torch.rand(1, 3, 128, 128), "rough": torch.rand(1, 1, 64, 64)}
    model = export_module(net, inputs, ["model"], dynamic_shapes=[dynamic_axes, dynamic_axes])
    return encode_model(model, "refiner", metadata)


def compute_step_loss(
    net: RefinerNet, sample_paths: Sequence[Path], settings: TrainRefiner, step: int
) -> Tensor:
    """Return the loss on a batch that depends only on the seed, `step` and `sample_paths`."""
    rng, batch_size = PatchRng(np.random.PCG64([settings.seed, step])), settings.batch_size
    # Loading a sample is slower than cropping a patch, so each gives about three patches.
    indices = rng.integers(len(sample_paths), size=batch_size // 3 + 1)
    samples = [load_sample(sample_paths[int(index)]) for index in indices]
    cascaded_count, patches = max(round(batch_size * _CASCADED_FRACTION), 1), []
    for index in range(batch_size):
        sample = samples[index % len(samples)]
        coarseness = _CASCADED_COARSENESS if index < cascaded_count else 1
        patches.append(
            create_synthetic_patch(rng, samples, coarseness=coarseness)
            if rng.random() < settings.composites
            else crop_real_patch(rng, sample, coarseness=coarseness)
        )
    image, coarse_alpha, ground_truth, loss_weight = (
        torch.from_numpy(np.stack([np.atleast_3d(array) for array in arrays]))
        .to(DEVICE)
        .permute(0, 3, 1, 2)
        .contiguous()
        for arrays in zip(*patches, strict=True)
    )
    # Erasing a part that the map has right is worse than an equal error along an outline.
    is_confirmed = (_upsample_bilinear(coarse_alpha) > 0.9) & (ground_truth > 0.9)
    loss_weight = loss_weight * torch.where(is_confirmed, _CONFIRMED_WEIGHT, 1)
    half_image, half_coarse_alpha, half_ground_truth, half_loss_weight = (
        F.avg_pool2d(tensor[:cascaded_count], 2)
        for tensor in (image, coarse_alpha, ground_truth, loss_weight)
    )
    half_alpha = net.predict_alpha(half_image, half_coarse_alpha)
    coarse_alpha = torch.cat([half_alpha.detach().clamp(0, 1), coarse_alpha[cascaded_count:]])
    loss = _compute_alpha_loss(net.predict_alpha(image, coarse_alpha), ground_truth, loss_weight)
    return loss + 0.2 * _compute_alpha_loss(half_alpha, half_ground_truth, half_loss_weight)


def _compute_alpha_loss(alpha: Tensor, ground_truth: Tensor, weight: Tensor) -> Tensor:
    """Sum L1, L2 and gradient losses. An overshoot that clipping corrects is not an error."""
    is_overshoot = ((ground_truth < 0.004) & (alpha < 0)) | ((ground_truth > 0.996) & (alpha > 1))
    error = (alpha - ground_truth) * (weight * ~is_overshoot)
    gradient_loss = error.diff(dim=2).abs().mean() + error.diff(dim=3).abs().mean()
    return error.abs().mean() + 1.5 * error.square().mean() + gradient_loss
