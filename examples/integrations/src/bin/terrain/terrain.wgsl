// Positions are relative to the camera. Colours are linear.

const QUADS: i32 = 32;
const TEXELS: f32 = 129.0;
const HAZE: vec3f = vec3f(0.56, 0.66, 0.78);
const ZENITH: vec3f = vec3f(0.09, 0.25, 0.62);

struct Frame {
    to_screen: mat4x4f,
    from_screen: mat4x4f,
    sun: vec3f,
    sight: f32,
}

@group(0) @binding(0) var<uniform> frame: Frame;
@group(0) @binding(1) var smoothly: sampler;
@group(1) @binding(0) var picture: texture_2d<f32>;

fn sky(ray: vec3f) -> vec3f {
    let towards_sun: f32 = max(dot(ray, frame.sun), 0.0);
    let glow: vec3f = vec3f(0.4, 0.28, 0.12) * pow(towards_sun, 5.0) + pow(towards_sun, 1500.0) * 4.0;
    return mix(HAZE, ZENITH, 1.0 - exp(-3.5 * max(ray.y, 0.0))) + glow;
}

struct Surface {
    @builtin(position) on_screen: vec4f,
    @location(0) place: vec3f,
    @location(1) in_picture: vec2f,
}

// `tile` is the place of the tile's corner at sea level, and its width.
@vertex
fn land_vertex(@builtin(vertex_index) index: u32, @location(0) height: f32, @location(1) tile: vec4f) -> Surface {
    let vertex: vec2i = vec2i(i32(index) % (QUADS + 3), i32(index) / (QUADS + 3)) - 1;
    let inside: vec2i = clamp(vertex, vec2i(0), vec2i(QUADS));
    let skirt: f32 = select(0.0, tile.w / 24.0, any(vertex != inside));
    let share: vec2f = vec2f(inside) / f32(QUADS);
    let place: vec3f = tile.xyz + vec3f(share.x * tile.w, height - skirt, share.y * tile.w);
    return Surface(frame.to_screen * vec4f(place, 1.0), place, (share * (TEXELS - 1.0) + 0.5) / TEXELS);
}

@fragment
fn land_fragment(surface: Surface) -> @location(0) vec4f {
    let paint: vec4f = textureSample(picture, smoothly, surface.in_picture);
    let ray: vec3f = normalize(surface.place);
    let mirrored: f32 = paint.a * 0.75 * pow(1.0 - abs(ray.y), 6.0);
    let colour: vec3f = mix(paint.rgb * paint.rgb, sky(vec3f(ray.x, abs(ray.y) + 0.1, ray.z)), mirrored);
    let far: f32 = length(surface.place) / frame.sight;
    let haze: f32 = max(1.0 - exp(-0.55 * far), smoothstep(0.6, 1.0, far));
    return vec4f(mix(colour, sky(ray), haze), 1.0);
}

struct Screen {
    @builtin(position) pixel: vec4f,
    @location(0) place: vec2f,
}

// One triangle that covers the screen, infinitely far away.
@vertex
fn screen_vertex(@builtin(vertex_index) index: u32) -> Screen {
    let place: vec2f = vec2f(f32(index & 1u), f32(index >> 1u)) * 4.0 - 1.0;
    return Screen(vec4f(place, 0.0, 1.0), place);
}

@fragment
fn sky_fragment(screen: Screen) -> @location(0) vec4f {
    return vec4f(sky(normalize((frame.from_screen * vec4f(screen.place, 1.0, 1.0)).xyz)), 1.0);
}

@fragment
fn panel_fragment(screen: Screen) -> @location(0) vec4f {
    let ink: f32 = textureLoad(picture, vec2i(screen.pixel.xy), 0).r;
    return vec4f(vec3f(ink), 0.85 + 0.15 * ink);
}
