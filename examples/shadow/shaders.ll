; Boxes in the sun, with a shadow map. In Metal:
;
;   struct Box {
;       float4 corner [[attribute(0)]], normal [[attribute(1)]];
;       float4 centre [[attribute(2)]];  // w is the angle about y
;       float4 size [[attribute(3)]], albedo [[attribute(4)]];
;   };
;   struct Surface { float4 position [[position]], in_light, ambient, direct; };
;   struct Sun { float4x4 view; float4 direction, color, sky, ground; };
;
;   vertex Surface place(Box box [[stage_in]], constant float4x4& view [[buffer(0)]],
;                        constant Sun& sun [[buffer(1)]]) {
;       float4 normal = turn(box.normal * float4(1, 1, 1, 0), box.centre.w);
;       float4 world = turn(box.corner * box.size, box.centre.w) + float4(box.centre.xyz, 0);
;       return { view * world, sun.view * (world + 0.04 * normal),
;                box.albedo * mix(sun.ground, sun.sky, 0.5 + 0.5 * normal.y),
;                box.albedo * sun.color * saturate(dot(normal, sun.direction)) };
;   }
;
;   fragment float4 shade(Surface in [[stage_in]], depth2d<float> map [[texture(0)]]) {
;       constexpr sampler shadow(filter::linear, compare_func::less_equal);
;       float2 centre = in.in_light.xy * float2(0.5, -0.5) + 0.5;
;       float lit = 0;
;       for (int tap = 0; tap < 16; tap++) {
;           float2 step = (float2(tap & 3, tap >> 2) - 1.5) / map.get_width();
;           lit += map.sample_compare(shadow, centre + step, in.in_light.z, level(0));
;       }
;       return float4(sqrt(in.ambient + in.direct * lit / 16).rgb, 1);
;   }

target triple = "air64-apple-macosx14.0.0"

%Sun = type { [4 x <4 x float>], <4 x float>, <4 x float>, <4 x float>, <4 x float> }
%Surface = type <{ <4 x float>, <4 x float>, <4 x float>, <4 x float> }>

@shadow = internal addrspace(2) constant i64 u0x807BFF0000020A49, align 8

define internal <4 x float> @splat(float %x) {
  %first = insertelement <4 x float> undef, float %x, i32 0
  %all = shufflevector <4 x float> %first, <4 x float> undef, <4 x i32> zeroinitializer
  ret <4 x float> %all
}

; Turns a vector about the y axis.
define internal <4 x float> @turn(<4 x float> %v, float %angle) {
  %cos = call float @air.cos.f32(float %angle)
  %sin = call float @air.sin.f32(float %angle)
  %cos.4 = call <4 x float> @splat(float %cos)
  %sin.4 = call <4 x float> @splat(float %sin)
  %swapped = shufflevector <4 x float> %v, <4 x float> undef, <4 x i32> <i32 2, i32 1, i32 0, i32 3>
  %across = fmul fast <4 x float> %swapped, <float 1.0, float 0.0, float -1.0, float 0.0>
  %a = fmul fast <4 x float> %v, %cos.4
  %b = fmul fast <4 x float> %across, %sin.4
  %turned = fadd fast <4 x float> %a, %b
  %result = shufflevector <4 x float> %turned, <4 x float> %v, <4 x i32> <i32 0, i32 5, i32 2, i32 7>
  ret <4 x float> %result
}

; A matrix of four columns times a vector.
define internal <4 x float> @transform(ptr addrspace(2) %matrix, <4 x float> %v) {
entry:
  br label %column

column:
  %n = phi i32 [ 0, %entry ], [ %next, %column ]
  %before = phi <4 x float> [ zeroinitializer, %entry ], [ %sum, %column ]
  %at = getelementptr inbounds <4 x float>, ptr addrspace(2) %matrix, i32 %n
  %values = load <4 x float>, ptr addrspace(2) %at, align 16
  %lane = extractelement <4 x float> %v, i32 %n
  %weight = call <4 x float> @splat(float %lane)
  %term = fmul fast <4 x float> %values, %weight
  %sum = fadd fast <4 x float> %before, %term
  %next = add nuw nsw i32 %n, 1
  %done = icmp eq i32 %next, 4
  br i1 %done, label %end, label %column

end:
  ret <4 x float> %sum
}

define %Surface @place(<4 x float> %corner, <4 x float> %box.normal, <4 x float> %centre, <4 x float> %size,
                       <4 x float> %albedo, ptr addrspace(2) %view, ptr addrspace(2) %sun.at) {
  %sun = load %Sun, ptr addrspace(2) %sun.at, align 16
  %direction = extractvalue %Sun %sun, 1
  %color = extractvalue %Sun %sun, 2
  %sky = extractvalue %Sun %sun, 3
  %ground = extractvalue %Sun %sun, 4

  %angle = extractelement <4 x float> %centre, i32 3
  %outward = insertelement <4 x float> %box.normal, float 0.0, i32 3
  %normal = call <4 x float> @turn(<4 x float> %outward, float %angle)
  %scaled = fmul fast <4 x float> %corner, %size
  %turned = call <4 x float> @turn(<4 x float> %scaled, float %angle)
  %shift = insertelement <4 x float> %centre, float 0.0, i32 3
  %world = fadd fast <4 x float> %turned, %shift
  %position = call <4 x float> @transform(ptr addrspace(2) %view, <4 x float> %world)

  ; A point just above the surface, so that the surface does not shadow itself.
  %margin = call <4 x float> @splat(float 0x3FA47AE140000000)
  %lift = fmul fast <4 x float> %normal, %margin
  %above = fadd fast <4 x float> %world, %lift
  %in.light = call <4 x float> @transform(ptr addrspace(2) %sun.at, <4 x float> %above)

  %up = extractelement <4 x float> %normal, i32 1
  %half.up = fmul fast float %up, 0.5
  %openness = fadd fast float %half.up, 0.5
  %openness.4 = call <4 x float> @splat(float %openness)
  %around = call fast <4 x float> @air.mix.v4f32(<4 x float> %ground, <4 x float> %sky, <4 x float> %openness.4)
  %ambient = fmul fast <4 x float> %albedo, %around
  %cosine = call fast float @air.dot.v4f32(<4 x float> %normal, <4 x float> %direction)
  %facing = call fast float @air.fast_saturate.f32(float %cosine)
  %facing.4 = call <4 x float> @splat(float %facing)
  %sunlit = fmul fast <4 x float> %albedo, %color
  %direct = fmul fast <4 x float> %sunlit, %facing.4

  %out.0 = insertvalue %Surface undef, <4 x float> %position, 0
  %out.1 = insertvalue %Surface %out.0, <4 x float> %in.light, 1
  %out.2 = insertvalue %Surface %out.1, <4 x float> %ambient, 2
  %out.3 = insertvalue %Surface %out.2, <4 x float> %direct, 3
  ret %Surface %out.3
}

define <4 x float> @shade(<4 x float> %in.light, <4 x float> %ambient, <4 x float> %direct, ptr addrspace(1) %map) {
entry:
  %clip = shufflevector <4 x float> %in.light, <4 x float> undef, <2 x i32> <i32 0, i32 1>
  %flipped = fmul fast <2 x float> %clip, <float 0.5, float -0.5>
  %centre = fadd fast <2 x float> %flipped, <float 0.5, float 0.5>
  %depth = extractelement <4 x float> %in.light, i32 2
  %width = call i32 @air.get_width_depth_2d(ptr addrspace(1) %map, i32 0)
  %width.1 = insertelement <2 x i32> undef, i32 %width, i32 0
  %width.2 = insertelement <2 x i32> %width.1, i32 %width, i32 1
  %size = uitofp <2 x i32> %width.2 to <2 x float>
  br label %sample

sample:
  %tap = phi i32 [ 0, %entry ], [ %next, %sample ]
  %before = phi float [ 0.0, %entry ], [ %lit, %sample ]
  %column = and i32 %tap, 3
  %row = lshr i32 %tap, 2
  %cell.1 = insertelement <2 x i32> undef, i32 %column, i32 0
  %cell.2 = insertelement <2 x i32> %cell.1, i32 %row, i32 1
  %cell = uitofp <2 x i32> %cell.2 to <2 x float>
  %texels = fsub fast <2 x float> %cell, <float 1.5, float 1.5>
  %step = fdiv fast <2 x float> %texels, %size
  %at = fadd fast <2 x float> %centre, %step
  %compared = call { float, i8 } @air.sample_compare_depth_2d.f32(
      ptr addrspace(1) %map, ptr addrspace(2) @shadow, i32 1, <2 x float> %at, float %depth,
      i1 true, <2 x i32> zeroinitializer, i1 true, float 0.0, float 0.0, i32 0)
  %passed = extractvalue { float, i8 } %compared, 0
  %lit = fadd fast float %before, %passed
  %next = add nuw nsw i32 %tap, 1
  %done = icmp eq i32 %next, 16
  br i1 %done, label %end, label %sample

end:
  %share = fmul fast float %lit, 0.0625
  %share.4 = call <4 x float> @splat(float %share)
  %sunlight = fmul fast <4 x float> %direct, %share.4
  %linear = fadd fast <4 x float> %ambient, %sunlight
  %encoded = call fast <4 x float> @air.fast_sqrt.v4f32(<4 x float> %linear)
  %opaque = insertelement <4 x float> %encoded, float 1.0, i32 3
  ret <4 x float> %opaque
}

declare float @air.cos.f32(float)
declare float @air.sin.f32(float)
declare float @air.dot.v4f32(<4 x float>, <4 x float>)
declare float @air.fast_saturate.f32(float)
declare <4 x float> @air.fast_sqrt.v4f32(<4 x float>)
declare <4 x float> @air.mix.v4f32(<4 x float>, <4 x float>, <4 x float>)
declare i32 @air.get_width_depth_2d(ptr addrspace(1), i32)
declare { float, i8 } @air.sample_compare_depth_2d.f32(ptr addrspace(1), ptr addrspace(2), i32, <2 x float>, float, i1, <2 x i32>, i1, float, float, i32)

!air.vertex = !{!0}
!air.fragment = !{!20}
!air.sampler_states = !{!30}
!air.version = !{!31}

!0 = !{ptr @place, !1, !2}
!1 = !{!3, !4, !5, !6}
!2 = !{!7, !8, !9, !10, !11, !12, !13}
!3 = !{!"air.position", !"air.arg_type_name", !"float4", !"air.arg_name", !"position"}
!4 = !{!"air.vertex_output", !"generated(8in_lightDv4_f)", !"air.arg_type_name", !"float4", !"air.arg_name", !"in_light"}
!5 = !{!"air.vertex_output", !"generated(7ambientDv4_f)", !"air.arg_type_name", !"float4", !"air.arg_name", !"ambient"}
!6 = !{!"air.vertex_output", !"generated(6directDv4_f)", !"air.arg_type_name", !"float4", !"air.arg_name", !"direct"}
!7 = !{i32 0, !"air.vertex_input", !"air.location_index", i32 0, i32 1, !"air.arg_type_name", !"float4", !"air.arg_name", !"corner"}
!8 = !{i32 1, !"air.vertex_input", !"air.location_index", i32 1, i32 1, !"air.arg_type_name", !"float4", !"air.arg_name", !"normal"}
!9 = !{i32 2, !"air.vertex_input", !"air.location_index", i32 2, i32 1, !"air.arg_type_name", !"float4", !"air.arg_name", !"centre"}
!10 = !{i32 3, !"air.vertex_input", !"air.location_index", i32 3, i32 1, !"air.arg_type_name", !"float4", !"air.arg_name", !"size"}
!11 = !{i32 4, !"air.vertex_input", !"air.location_index", i32 4, i32 1, !"air.arg_type_name", !"float4", !"air.arg_name", !"albedo"}
!12 = !{i32 5, !"air.buffer", !"air.buffer_size", i32 64, !"air.location_index", i32 0, i32 1, !"air.read", !"air.arg_type_size", i32 64, !"air.arg_type_align_size", i32 16, !"air.arg_type_name", !"float4x4", !"air.arg_name", !"view"}
!13 = !{i32 6, !"air.buffer", !"air.buffer_size", i32 128, !"air.location_index", i32 1, i32 1, !"air.read", !"air.arg_type_size", i32 128, !"air.arg_type_align_size", i32 16, !"air.arg_type_name", !"Sun", !"air.arg_name", !"sun"}

!20 = !{ptr @shade, !21, !22}
!21 = !{!23}
!22 = !{!24, !25, !26, !27}
!23 = !{!"air.render_target", i32 0, i32 0, !"air.arg_type_name", !"float4"}
!24 = !{i32 0, !"air.fragment_input", !"generated(8in_lightDv4_f)", !"air.center", !"air.perspective", !"air.arg_type_name", !"float4", !"air.arg_name", !"in_light"}
!25 = !{i32 1, !"air.fragment_input", !"generated(7ambientDv4_f)", !"air.center", !"air.perspective", !"air.arg_type_name", !"float4", !"air.arg_name", !"ambient"}
!26 = !{i32 2, !"air.fragment_input", !"generated(6directDv4_f)", !"air.center", !"air.perspective", !"air.arg_type_name", !"float4", !"air.arg_name", !"direct"}
!27 = !{i32 3, !"air.texture", !"air.location_index", i32 0, i32 1, !"air.sample", !"air.arg_type_name", !"depth2d<float, sample>", !"air.arg_name", !"map"}

!30 = !{!"air.sampler_state", ptr addrspace(2) @shadow}
!31 = !{i32 2, i32 6, i32 0}
