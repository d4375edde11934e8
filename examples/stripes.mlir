module {
  func.func @main(%arg0: !torch.vtensor<[?,1,16,16],f32>) -> !torch.vtensor<[?,4],f32> {
    %int36 = torch.constant.int 36
    %0 = torch.vtensor.literal(dense_resource<torch_tensor_4_torch.float32> : tensor<4xf32>) : !torch.vtensor<[4],f32>
    %1 = torch.vtensor.literal(dense_resource<torch_tensor_4_8_torch.float32> : tensor<4x8xf32>) : !torch.vtensor<[4,8],f32>
    %int8 = torch.constant.int 8
    %none = torch.constant.none
    %true = torch.constant.bool true
    %int-2 = torch.constant.int -2
    %2 = torch.vtensor.literal(dense_resource<torch_tensor_8_torch.float32_5> : tensor<8xf32>) : !torch.vtensor<[8],f32>
    %3 = torch.vtensor.literal(dense_resource<torch_tensor_8_8_3_3_torch.float32> : tensor<8x8x3x3xf32>) : !torch.vtensor<[8,8,3,3],f32>
    %int2 = torch.constant.int 2
    %4 = torch.vtensor.literal(dense_resource<torch_tensor_8_torch.float32_4> : tensor<8xf32>) : !torch.vtensor<[8],f32>
    %5 = torch.vtensor.literal(dense_resource<torch_tensor_8_torch.float32_3> : tensor<8xf32>) : !torch.vtensor<[8],f32>
    %int-1 = torch.constant.int -1
    %float1.000000e-05 = torch.constant.float 1.000000e-05
    %6 = torch.vtensor.literal(dense_resource<torch_tensor_8_torch.float32_2> : tensor<8xf32>) : !torch.vtensor<[8],f32>
    %7 = torch.vtensor.literal(dense_resource<torch_tensor_8_torch.float32_1> : tensor<8xf32>) : !torch.vtensor<[8],f32>
    %false = torch.constant.bool false
    %int1 = torch.constant.int 1
    %8 = torch.vtensor.literal(dense_resource<torch_tensor_8_torch.float32> : tensor<8xf32>) : !torch.vtensor<[8],f32>
    %9 = torch.vtensor.literal(dense_resource<torch_tensor_8_1_3_3_torch.float32> : tensor<8x1x3x3xf32>) : !torch.vtensor<[8,1,3,3],f32>
    %int0 = torch.constant.int 0
    %10 = torch.aten.size.int %arg0, %int0 : !torch.vtensor<[?,1,16,16],f32>, !torch.int -> !torch.int
    %11 = torch.prim.ListConstruct %int1, %int1 : (!torch.int, !torch.int) -> !torch.list<int>
    %12 = torch.prim.ListConstruct %int1, %int1 : (!torch.int, !torch.int) -> !torch.list<int>
    %13 = torch.prim.ListConstruct %int1, %int1 : (!torch.int, !torch.int) -> !torch.list<int>
    %14 = torch.prim.ListConstruct %int0, %int0 : (!torch.int, !torch.int) -> !torch.list<int>
    %15 = torch.aten.convolution %arg0, %9, %8, %11, %12, %13, %false, %14, %int1 : !torch.vtensor<[?,1,16,16],f32>, !torch.vtensor<[8,1,3,3],f32>, !torch.vtensor<[8],f32>, !torch.list<int>, !torch.list<int>, !torch.list<int>, !torch.bool, !torch.list<int>, !torch.int -> !torch.vtensor<[?,8,16,16],f32>
    %16 = torch.aten.add.Scalar %6, %float1.000000e-05, %int1 : !torch.vtensor<[8],f32>, !torch.float, !torch.int -> !torch.vtensor<[8],f32>
    %17 = torch.aten.sqrt %16 : !torch.vtensor<[8],f32> -> !torch.vtensor<[8],f32>
    %18 = torch.aten.reciprocal %17 : !torch.vtensor<[8],f32> -> !torch.vtensor<[8],f32>
    %19 = torch.aten.mul.Scalar %18, %int1 : !torch.vtensor<[8],f32>, !torch.int -> !torch.vtensor<[8],f32>
    %20 = torch.aten.unsqueeze %7, %int-1 : !torch.vtensor<[8],f32>, !torch.int -> !torch.vtensor<[8,1],f32>
    %21 = torch.aten.unsqueeze %20, %int-1 : !torch.vtensor<[8,1],f32>, !torch.int -> !torch.vtensor<[8,1,1],f32>
    %22 = torch.aten.unsqueeze %19, %int-1 : !torch.vtensor<[8],f32>, !torch.int -> !torch.vtensor<[8,1],f32>
    %23 = torch.aten.unsqueeze %22, %int-1 : !torch.vtensor<[8,1],f32>, !torch.int -> !torch.vtensor<[8,1,1],f32>
    %24 = torch.aten.sub.Tensor %15, %21, %int1 : !torch.vtensor<[?,8,16,16],f32>, !torch.vtensor<[8,1,1],f32>, !torch.int -> !torch.vtensor<[?,8,16,16],f32>
    %25 = torch.aten.mul.Tensor %24, %23 : !torch.vtensor<[?,8,16,16],f32>, !torch.vtensor<[8,1,1],f32> -> !torch.vtensor<[?,8,16,16],f32>
    %26 = torch.aten.unsqueeze %5, %int-1 : !torch.vtensor<[8],f32>, !torch.int -> !torch.vtensor<[8,1],f32>
    %27 = torch.aten.unsqueeze %26, %int-1 : !torch.vtensor<[8,1],f32>, !torch.int -> !torch.vtensor<[8,1,1],f32>
    %28 = torch.aten.mul.Tensor %25, %27 : !torch.vtensor<[?,8,16,16],f32>, !torch.vtensor<[8,1,1],f32> -> !torch.vtensor<[?,8,16,16],f32>
    %29 = torch.aten.unsqueeze %4, %int-1 : !torch.vtensor<[8],f32>, !torch.int -> !torch.vtensor<[8,1],f32>
    %30 = torch.aten.unsqueeze %29, %int-1 : !torch.vtensor<[8,1],f32>, !torch.int -> !torch.vtensor<[8,1,1],f32>
    %31 = torch.aten.add.Tensor %28, %30, %int1 : !torch.vtensor<[?,8,16,16],f32>, !torch.vtensor<[8,1,1],f32>, !torch.int -> !torch.vtensor<[?,8,16,16],f32>
    %32 = torch.aten.relu %31 : !torch.vtensor<[?,8,16,16],f32> -> !torch.vtensor<[?,8,16,16],f32>
    %33 = torch.prim.ListConstruct %int2, %int2 : (!torch.int, !torch.int) -> !torch.list<int>
    %34 = torch.prim.ListConstruct %int2, %int2 : (!torch.int, !torch.int) -> !torch.list<int>
    %35 = torch.prim.ListConstruct %int0, %int0 : (!torch.int, !torch.int) -> !torch.list<int>
    %36 = torch.prim.ListConstruct %int1, %int1 : (!torch.int, !torch.int) -> !torch.list<int>
    %37 = torch.aten.max_pool2d %32, %33, %34, %35, %36, %false : !torch.vtensor<[?,8,16,16],f32>, !torch.list<int>, !torch.list<int>, !torch.list<int>, !torch.list<int>, !torch.bool -> !torch.vtensor<[?,8,8,8],f32>
    %38 = torch.prim.ListConstruct %int1, %int1 : (!torch.int, !torch.int) -> !torch.list<int>
    %39 = torch.prim.ListConstruct %int0, %int0 : (!torch.int, !torch.int) -> !torch.list<int>
    %40 = torch.prim.ListConstruct %int1, %int1 : (!torch.int, !torch.int) -> !torch.list<int>
    %41 = torch.prim.ListConstruct %int0, %int0 : (!torch.int, !torch.int) -> !torch.list<int>
    %42 = torch.aten.convolution %37, %3, %2, %38, %39, %40, %false, %41, %int1 : !torch.vtensor<[?,8,8,8],f32>, !torch.vtensor<[8,8,3,3],f32>, !torch.vtensor<[8],f32>, !torch.list<int>, !torch.list<int>, !torch.list<int>, !torch.bool, !torch.list<int>, !torch.int -> !torch.vtensor<[?,8,6,6],f32>
    %43 = torch.aten.relu %42 : !torch.vtensor<[?,8,6,6],f32> -> !torch.vtensor<[?,8,6,6],f32>
    %44 = torch.prim.ListConstruct %int-1, %int-2 : (!torch.int, !torch.int) -> !torch.list<int>
    %45 = torch.aten.sum.dim_IntList %43, %44, %true, %none : !torch.vtensor<[?,8,6,6],f32>, !torch.list<int>, !torch.bool, !torch.none -> !torch.vtensor<[?,8,1,1],f32>
    %46 = torch.aten.div.Scalar %45, %int36 : !torch.vtensor<[?,8,1,1],f32>, !torch.int -> !torch.vtensor<[?,8,1,1],f32>
    %47 = torch.prim.ListConstruct %10, %int8 : (!torch.int, !torch.int) -> !torch.list<int>
    %48 = torch.aten.view %46, %47 : !torch.vtensor<[?,8,1,1],f32>, !torch.list<int> -> !torch.vtensor<[?,8],f32>
    %49 = torch.prim.ListConstruct %int1, %int0 : (!torch.int, !torch.int) -> !torch.list<int>
    %50 = torch.aten.permute %1, %49 : !torch.vtensor<[4,8],f32>, !torch.list<int> -> !torch.vtensor<[8,4],f32>
    %51 = torch.aten.mm %48, %50 : !torch.vtensor<[?,8],f32>, !torch.vtensor<[8,4],f32> -> !torch.vtensor<[?,4],f32>
    %52 = torch.aten.mul.Scalar %51, %int1 : !torch.vtensor<[?,4],f32>, !torch.int -> !torch.vtensor<[?,4],f32>
    %53 = torch.aten.mul.Scalar %0, %int1 : !torch.vtensor<[4],f32>, !torch.int -> !torch.vtensor<[4],f32>
    %54 = torch.aten.add.Tensor %52, %53, %int1 : !torch.vtensor<[?,4],f32>, !torch.vtensor<[4],f32>, !torch.int -> !torch.vtensor<[?,4],f32>
    return %54 : !torch.vtensor<[?,4],f32>
  }
}

{-#
  dialect_resources: {
    builtin: {
      torch_tensor_4_torch.float32: "0x0400000080DADB3EC4E6EEBE82769EBD4ABE913E",
      torch_tensor_4_8_torch.float32: "0x0400000065708CBD4C7A593ED6807C3DDD33313F045D56BFCF70283E152C8EBF366DC8BE0C0B0DBF6B51703E4461893E231AA73E26EFC5BEA842D93DAE8F773F492BF03E1739E13E8F04B6BE7AF301BE462EA63C57DC063F930FF93DF3537BBFCE4AA0BEFBA8043FA648673E106B073D0FD165BFDB3F223F87EB5B3EF304423FF0F48CBF",
      torch_tensor_8_torch.float32_5: "0x04000000EEE6813EC2EC3DBC1BB1D1BDF4FFC33BBBC4D73D5F2815BE155F1D3EADF359BE",
      torch_tensor_8_8_3_3_torch.float32: "0x040000003676E1BD3F14353EA431BE3DC9CB0CBE1441963DA0939CBB07D3B0BD161556BC022EB93DB30736BE196E0D3E3B02F43D1C588A3C9351E83D87FB80BD7EEE80BED0E3E13D8329E83DCBCD50BE993DD4BD3EFB6E3E404CD83CAFBEAFBDAF612B3D4AA6D2BD078D43BDCCF21DBCACD5A03E627ADF3EE2EBAF3E3817B63ED910063F5953923E1498DA3E96B4073FBAC68E3EF9253A3D33CA14BDFBE979BD59D87D3D12A5553CA4CC5BBDACBE4A3CDD493D3D307D51BE617CE4BDA8DF33BEF2C9263D670928BD4BE845BE59FDE33C05697A3D2B176ABEEAEC263D60DC053F44CACF3E84D9663E587FDB3EB685E93E521EA53E7CCC083FF494033F497AC93E191B153D25657BBE0AB749BCD5A80D3E642DE9BDA1A242BDA9D7343C2FDB32BE0792FEBD0A7713BE923863BD33F866BDBB5F6FBEF2D53EBD676B59BEE67F14BE35EB2BBE3C3B12BE29AE12BE494767BEA02F63BED9DB0DBE0DDAF2BDF2CE31BE4B6F283EF19A67BE8D2103BE98DE86BC46352CBE4E3460BC72909EBD04E567BE57883ABD8DE908BE7C2D8A3D3BE1D3BCB8815CBE1213DCBDD74014BE073813BD6E99B2BDC3FF81BD16B9A0BDD30118BEC75D14BEA66F5EBE7F6366BD2E5BD9BC3AA821BD861C50BE5535EBBDCA0E50BE3D6B3DBE9C4E41BE7F7DA3BD0FE642BE393DFBBDECD1EBBD2DC634BDF83556BEB3D54DBE480F41BE86131ABDDD5D26BE4C8FA9BC22B29EBD1769D7BD2CC5F7BDB9D712BEC3B0D7BD178B16BE41ABF7BD7C2DD7BD006259BEAA3C3ABEA84FCCBC7FEC5CBEB7A603BEFBC666BB14C99EBD6223EFBD1C9A1CBEEC591A3D37844CBE0A2949BDD0ADAABD4548B8BDED1384BD553F57BD912B78BDA55CB9BBF6DF9B3DE25DE7BD4229EE3C51CA39BE145900BEA3DA01BD15BAF6BD48EB8FBB6EFF3EBED57BFFBD1EECEA3DB07B2EBE4A346A3D185F1DBE418F64BCE6D8F4BD86E8F2BD960203BE852AC23D3983C2BD255CE7BD908E30BE01991EBE076F68BD34A430BE8FA55CBE01B4BCBD2379AABB0656983B144E22BD5CBBA0BD92632ABDB43505BE68EFDE3CC4F7F73CFB31E8BD258453BEEBE351BC31B127BE041901BBE051BBBDFD2799BDCCF4A93DCD9B08BE431EFDBD319F553C20D7C1BD0F9834BE643A5ABEB3E4393DFD60F6BD1D953E3DFCDA30BE4F3DA43D17724ABE687188BD988B4FBE1221673C22F242BC1E5417BD0431BEBCCDBBEEBDB085863EDD59BC3D023A3A3E30A7FE3D43F51E3EBC16593EFCDB9D3D13AA523E1016643ECB6F723E152BAD3E381AA93E79D5BD3E125CAC3ED62E713E2DCC8F3E1D55BC3EF40C933E05B49C3E547EAA3E2D69503E6A52A23E38BCAC3E449A8F3E5889A03E50C9A83E97A2403E13EC61BEB5EA5DBE6B1C7FBEAC4E5DBE4C3A66BEA81679BEB6E0D3BE09F1BEBE1ED1A1BE9719DF3EA791D53E463D783E8DC4BE3EF4B2E13E422CEC3E64B5D33EAF36CB3E09C5923E2637833EB833CB3E2C81C13EA886883EEBABD73E09D5BD3E2D63C73E42BF833E7875B03E66FE73BE3E8539BE857499BEC22D02BE9F6C32BE03023FBE654E8ABE1E2285BD38E26BBEF215823E95D21D3EF678013E3E9C203EA0809F3E00D48E3E8CDBBB3E2122A83E27AED63DFC742EBE8A28DCBDB682C63C7CC129BE19F868BEC278573DF02F88BE784F58BEF7085C3E9A91DB3DF3AA09BEA351363E520F34BD22FAB3BE4179203E400D013D32D9A4BE6C64463ED3B2903DD12782BEEAEAA3BE89BCBF3D278697BE608EC5BE85DA92BD0E539BBED594C1BE14D2B43E9D8A0F3F4713F43EE9B674BB1C690B3F9AD2183F5CE7D33D5172633EFA30223F8EF28EBE84D0D83C380395BCC20C75BEA39B07BC3F2221BD46CC9DBEE78216BD20B756BD35BFAC3D33FA99BE7984B0BE4A123D3DB15E7CBE581DBFBE62FB283E3F2F18BE3E4DCCBE2C09B23E50F62B3F8ECB063F7E029C3D89DA173F3EDDD83E35DB873D18F0123F9151D83E85C92ABD76FEAA3DA5EE91BE4D03E3BC3A5370BD6C2EAEBE1AF4ABBD50CEB23DB27FFDBECCFE6EBE153F70BEE47713BE065A27BD20356DBECA6FB5BCEE422BBE9248AFBD8DF7EABD48CE67BEEE3AB7BCF40768BDDE0942BB891278BDC9A44ABE4C28B2BC8300E9BD638483BD51C05BBE88B21DBEB67A71BE97FD29BEA8E7C1BD65BD59BE7209A9BD36D268BDA359D4BD32BB4BBE558D58BEF03720BEEC068CBDDCBB7CBBCF5E56BD969308BE5F59A1BD766171BE370F62BE885A85BD72573FBE61DB81BDAC2D50BEB6C236BEA6635EBE910B70BD944807BEE6E4F0BCE13441BDA4D660BD6536EEBD5B4C20BEF63915BE8FE5D5BDD6A87CBDA4884FBEB69FADBCBD1B08BE191C60BE0E483CBEE8A881BC01F449BC17C56ABEAA7C17BD2B077ABDBF374EBDF99FA6BCEF063CBE26C2A9BD923393BD97A51EBEB833A5BD3CB51DBE648041BD67E7B2BE2E819BBE11B6F83E627283BE3DB80DBD6A7E973EE955F33E39BE923EA81CACBE739E85BDB16D04BF66404BBCF1A926BF50A1A8BDB467E03E801A6BBC3273BA3E35CF33BE82DEE83E8C7FB23C45BD55BF2B048CBEC82297BE8A11813EA05458BFF699AFBD3A29C03E427FEABE734FB83D90513C3FBA7FCEBC2262BABE385E583E67B1433F96FB3BBE7C5D37BFE6008BBEAB18BF3E9582733E20E87A3E5888C73DC59433BF8888DE3E1156BFBEB2ED94BE37ECEB3E32B1803E107D50BF3DD17B3C0F7F52BE1EB2393E76DB41BF673F76BD002B293F6BC671BEBC70C63E356D393F70971DBE70DCE83DA803083F85BC863EB43135BF96A9B2BE539B033FC7889D3ECA4916BF15FCDD3EDE7E6E3EDA43B7BE6CF9EFBE4912B5BE3D7D173F4317B1BE32ADC6BC89A8823E86572DBEF932D33ED6C3B23E5EAF4C3E2650763E7B1F3FBE0C82213D5F67E3BD58A1BE3E3DE6A5BE6094DB3EF0B30E3F3F528D3E0F259C3EA244E33D717A2B3E126B5DBE2B9F9ABE445674BE2E2390BE72AA173EE7AA9EBEC0025A3EE0CF883EA09891BEDE1424BB6A405BBE10F7A7BD54762C3EA3A950BEE3473EBE27AA64BD50338CBE5EA53E3E6F97FF3E9964C83D7C10943E9736363EC735F4BED79BA53E37169ABEF995F93B620BB03ED75C0A3D120995BEB4FB4A3DCEC6C8BEABF55C3E1CFDD3BEC17A173EC6248B3E7FEA22BEA83B13BC145952BE079F203E9961CD3D1691DCBE1D06FABD7C3287BDB0E1F3BE5493D03E85EFB63DEA3DADBE44A69E3E8C40C3BE8C3960BD46D8A2BE29D0AABE3E9E6D3E",
      torch_tensor_8_torch.float32_4: "0x040000002AAEB8BDD07E22BE45A547BE947798BACD7B31BE25E042BE8F91673D450935BE",
      torch_tensor_8_torch.float32_3: "0x04000000D242A03F7C35A93F7D32BA3F56EBB13F4146AD3FD255AF3FE1BCB83F8F08A43F",
      torch_tensor_8_torch.float32_2: "0x04000000E7CE983F7D1E903FECFF913F7FD5723F9DADA63FBEA9853FF46D493F5338773F",
      torch_tensor_8_torch.float32_1: "0x04000000926F8E3D24C3E53E5CF2CC3EFB6A303E1DF0933E15907EBDBB93E23C9CE6FCBD",
      torch_tensor_8_torch.float32: "0x04000000F93D953D9CCBE83E1B39C63E5004313EE73C993E2ABC89BD8CA39E3CC6EA02BE",
      torch_tensor_8_1_3_3_torch.float32: "0x04000000EE6F803D21EB33BE444CF6BEFB38C8BE4894A5BE15BF9FBE8678F1BEB96851BD4CA2593E8A92FCBE9EF4BABE41D442BE05A2ABBE295F10BE500F533E2BE05ABED261453E36FC173F4A0019BF4F8404BE656D65BD0605A1BD6144153ED82DC63EE8E4AA3E3E2D893E9EF60D3F0C0CCEBEB227CABE7696473D5487853ECDEEE2BD641507BE55F4C63E4191A5BE9A1238BFCB66033FC70C713E4EA3FB3C9649733E972DD8BD52A1CBBEAF4612BEF6FEC1BEF85E27BF0ACCF0BEE21907BE2E91013EE75D513DF319743E6195F03E39EEC53E8B1B8A3EBF71A03EE353613E6BEE4DBE97C96EBE33CCB73E156FF9BC5BB3A6BE7555E13E6C189D3D39ADE4BEAC7F3B3BDA93693DADD3E13E5CC0FC3EB41D463EA11DDF3EA218913EB1FC6C3C61BF5DBE"
    }
  }
#-}
